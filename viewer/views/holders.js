import { amountColumns, change, whatOf } from '../holders/columns.js';
import { holderPanel } from '../holders/panel.js';
import { rootPaths } from '../holders/paths.js';
import { snapshotButton } from '../holders/snapshot_button.js';
import { Treemap } from '../holders/treemap.js';
import { ask, superseding } from '../lib/api.js';
import { split } from '../lib/divider.js';
import { button, choice, el, empty, fill, load, notice, segments, toolbar } from '../lib/dom.js';
import { amount, bytes, moment } from '../lib/format.js';
import { link } from '../lib/links.js';
import { identityChip, scopeChips, scopeOf } from '../lib/scope.js';
import { Tables } from '../lib/table.js';
import { descendants, nest, TreeTable } from '../lib/tree_table.js';

// A holder with less of the whole than this starts closed.
const OPEN_SHARE = 0.05;

/** @type {[string, string][]} */
const LAYOUTS = [
  ['', 'Tree'],
  ['treemap', 'Treemap'],
  ['types', 'Types'],
];

/** @type {View} */
export const holders = {
  name: 'holders',
  title: 'Holders',
  async mount(page) {
    const blocks = {
      ...scopeOf(page),
      site: page.get('site'),
      type: page.get('type'),
      block: page.get('block'),
      address: page.get('address'),
    };
    /** @type {Row[]} */
    const all = await ask('snapshots', {}, page.signal);
    const isChosen = (/** @type {Row} */ row) =>
      !page.get('process') || page.getAll('process').includes(String(row.process_id));
    const taken = all.filter((row) => !row.skipped && isChosen(row));
    const known = all.filter((row) => !row.skipped).length;
    const take = snapshotButton(page, () => page.go({ snapshot: '' }));
    if (!taken.length) {
      page.onGrowth(() => page.status.capture.snapshot_count > known && page.go({}));
      fill(
        page.root,
        toolbar(take, ...scopeChips(page)),
        el('div', 'body', empty(advice(page, all.filter(isChosen)))),
      );
      return;
    }
    const id = page.get('snapshot') || String(await ask('fitting_snapshot', blocks, page.signal));
    const snapshot = taken.find((row) => String(row.id) === id);
    if (!snapshot) throw new Error('The capture has no such snapshot.');
    const earlier = taken
      .slice(0, taken.indexOf(snapshot))
      .filter((row) => row.process_id === snapshot.process_id);
    page.set({ snapshot: id, since: earlier.find((row) => String(row.id) === page.get('since'))?.id });

    const question = { ...blocks, snapshot: id, since: page.get('since') };
    const isOneBlock = Boolean(blocks.block);
    const content = el('div', 'view', el('p', 'loading', 'Loading…'));
    const controls = toolbar(
      ...snapshotChoices(page, taken, isOneBlock ? [] : earlier),
      !isOneBlock && segments(LAYOUTS, page.get('show'), (show) => page.go({ show })),
      ...scopeChips(page),
      identityChip(page, 'site', 'site'),
      identityChip(page, 'type', 'type'),
      identityChip(page, 'block', 'block', 'address'),
      el('span', 'gap'),
      link('On the timeline', 'timeline', {
        view: [0.9, 1.1].map((factor) => Math.round(snapshot.time_ns * factor)).join('-'),
      }),
      newerButton(page, known),
      take,
    );
    const doubt = snapshot.unknown_reason && `Some blocks have no known root: ${snapshot.unknown_reason}.`;
    fill(page.root, controls, notice(doubt), content);
    if (isOneBlock) fill(content, el('div', 'body', rootPaths(page, question, page.signal)));
    else if (page.get('show') === 'types') showTypes(page, question, content);
    else showHolders(page, question, content, await ask('holders', question, page.signal));
  },
};

/**
 * @param {Page} page
 * @param {Row[]} skipped
 */
function advice(page, skipped) {
  const why = skipped.length
    ? `The last snapshot was skipped: ${skipped.at(-1)?.skipped}.`
    : 'There is no snapshot.';
  return page.status.capture.state === 'running'
    ? `${why} Take one to see what holds the program’s memory.`
    : `${why} Record with --snapshot-at-exit or --snapshot-every TIME, or take one while the program runs.`;
}

/**
 * @param {Page} page
 * @param {Row[]} taken
 * @param {Row[]} earlier those that the chosen one can be compared with
 */
function snapshotChoices(page, taken, earlier) {
  const several = new Set(taken.map((row) => row.process_id)).size > 1;
  /** @type {(row: Row) => [string, string]} */
  const option = (row) => [
    String(row.id),
    `${row.name}${several ? ` of ${row.pid} ${row.program}` : ''} at ${moment(row.time_ns, 1e6)}, ${bytes(row.bytes)}`,
  ];
  return [
    choice('Snapshot', taken.map(option), page.get('snapshot'), (snapshot) => page.go({ snapshot })),
    earlier.length > 0 &&
      choice('Compared with', [['', 'none'], ...earlier.map(option)], page.get('since'), (since) =>
        page.go({ since, sort: '' }),
      ),
  ];
}

/**
 * Appears when a running program has more snapshots than the view knows of.
 * @param {Page} page
 * @param {number} known
 */
function newerButton(page, known) {
  const element = Object.assign(
    button('Newer snapshot', () => page.go({ snapshot: '' })),
    { hidden: true },
  );
  page.onGrowth(() => (element.hidden = page.status.capture.snapshot_count <= known));
  return element;
}

/**
 * @param {Page} page
 * @param {Arguments} question
 * @param {HTMLElement} content
 */
function showTypes(page, question, content) {
  const body = el('div', 'body');
  /** @param {Row} row */
  const nameOf = (row) => row.type ?? '(unknown)';
  /** @param {Row} row */
  const select = (row) =>
    page.go({ type: `${row.evidence ?? ''}:${nameOf(row)}`, show: '', root: '', holder: '' });
  /** @type {Column[]} */
  const columns = [
    ...amountColumns(page, 'Bytes'),
    { title: 'Retained', key: 'retained_bytes', format: bytes },
    { title: 'Known by', key: 'evidence' },
    {
      title: 'Type',
      key: 'type',
      wide: true,
      cell: (row) => el('span', { title: nameOf(row) }, nameOf(row)),
    },
  ];
  const show = () =>
    load(body, async () => {
      const types = await ask('types', { ...question, ...tables.arguments() }, page.signal);
      const nothing = question.since ? 'No type has changed.' : 'No such block was live.';
      return [types.count ? tables.show('types', columns, types, { select }) : empty(nothing)];
    });
  const tables = new Tables(page, ['types'], show);
  fill(content, show());
}

/**
 * @param {Row} holder
 * @returns {Row[]} from the whole heap to the holder
 */
function lineOf(holder) {
  const line = [holder];
  while (line[0].parent) line.unshift(line[0].parent);
  return line;
}

/**
 * @param {Page} page
 * @param {Row} top
 * @param {Row} selected
 * @param {(holder: Row) => void} select
 */
function holderTree(page, top, selected, select) {
  /** @param {Row} holder */
  const weight = (holder) => Math.abs(holder.grown_bytes);
  const least =
    OPEN_SHARE *
    top.children.reduce((/** @type {number} */ sum, /** @type {Row} */ child) => sum + weight(child), 0);
  const above = new Set(lineOf(selected).slice(0, -1));
  /** @type {Column[]} */
  const columns = [
    {
      title: 'Holder',
      key: 'name',
      cell: (row) => el('span', { className: `holder ${row.kind}`, title: row.path }, row.name),
    },
    ...amountColumns(page, 'Retains'),
    {
      title: 'What',
      key: 'type',
      wide: true,
      cell: (row) => el('span', { className: 'dim', title: whatOf(row) }, whatOf(row)),
    },
  ];
  const startsOpen = (/** @type {Row} */ holder) => above.has(holder) || weight(holder) > least;
  return new TreeTable(page, columns, top.children, { startsOpen, select });
}

/**
 * @param {Page} page
 * @param {Arguments} question
 * @param {HTMLElement} content
 * @param {Row[]} rows
 */
function showHolders(page, question, content, rows) {
  const [heap] = nest(rows);
  if (!heap.children.length)
    return fill(content, el('div', 'body', empty('No such block was live at this snapshot.')));
  /** @param {string} name */
  const named = (name) => descendants(heap).find((row) => row.parent && row.key === page.get(name));
  const top = named('root') ?? heap;
  const panel = el('aside', 'details');
  const nextSignal = superseding(page.signal);
  const isNarrowed = Object.entries(question).some(
    ([name, value]) => !['snapshot', 'since'].includes(name) && String(value),
  );
  /** @param {Row} holder */
  const zoom = (holder) => page.go({ root: holder.parent && holder.key, holder: '' });
  /** @param {Row} holder */
  const describe = (holder) => {
    const [title, ...rest] = holderPanel(page, holder, question, isNarrowed, nextSignal());
    const canZoom = holder !== top && holder.children.length > 0;
    fill(
      panel,
      title,
      canZoom &&
        el(
          'p',
          {},
          button('Zoom to it', () => zoom(holder)),
        ),
      ...rest,
    );
  };
  /** @param {Row} holder */
  const select = (holder) => {
    page.step({ holder: holder.parent && holder.key });
    describe(holder);
  };
  const selected = named('holder') ?? top;
  const picture =
    page.get('show') === 'treemap'
      ? new Treemap(page, top, { select, zoom })
      : holderTree(page, top, selected, select);
  picture.selected = selected;
  picture.show();
  describe(selected);
  const heading = el(
    'p',
    'buttons heading',
    ...lineOf(top).map((holder) =>
      holder === top
        ? el('b', 'clipped', holder.name || 'All')
        : button(holder.name || 'All', () => zoom(holder)),
    ),
    el('span', 'total', amount(top)),
    question.since !== '' && el('span', 'dim', change(top)),
  );
  return fill(content, split(page, el('div', 'body', heading, picture.element), panel));
}
