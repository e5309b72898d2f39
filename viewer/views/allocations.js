import { ask } from '../lib/api.js';
import { button, choice, el, empty, fill, load, showError, toolbar } from '../lib/dom.js';
import { amount, bytes, count, duration, moment } from '../lib/format.js';
import { holdersLink, link } from '../lib/links.js';
import { chip, scopeControls, scopeOf } from '../lib/scope.js';
import { POOL_COLUMN, SITE_COLUMN } from '../lib/sites.js';
import { wholeStack } from '../lib/stacks.js';
import { table } from '../lib/table.js';

const PAGE_ROWS = 200;

/** @type {[string, string][]} */
const STATES = [
  ['', 'all'],
  ['unfreed', 'never freed'],
  ['live', 'live'],
  ['leaked', 'leaked'],
  ['lost', 'lost'],
  ['freed', 'freed'],
];

/** The server's orders, each with the sort that it is unless it is reversed. */
const ORDERS = { time: 'alloc_ns', size: '-size', lifetime: '-lifetime_ns', address: 'address' };

/** @type {Column[]} */
const OTHER_COLUMNS = [
  { title: 'Thread', key: 'thread', cell: (row) => `${row.thread_name ?? ''} ${row.thread}` },
  { title: 'Frame', key: 'frame', format: String },
  { title: 'Zone', key: 'zone' },
  POOL_COLUMN,
  SITE_COLUMN,
];

/** @type {Column[]} */
const COLUMNS = [
  { title: 'Size', key: 'size', format: bytes, bar: true },
  { title: 'Allocated at', key: 'alloc_ns', format: moment, cell: timeLink },
  { title: 'Lived for', key: 'lifetime_ns', format: duration, cell: lifetime },
  { title: 'Address', key: 'address', cell: (row) => el('code', {}, row.address) },
  ...OTHER_COLUMNS.map((column) => ({ ...column, unsorted: true })),
];

/** @param {string} sort */
const opposite = (sort) => (sort.startsWith('-') ? sort.slice(1) : `-${sort}`);

/** @type {View} */
export const allocations = {
  name: 'allocations',
  title: 'Allocations',
  mount(page) {
    const names = ['state', 'order', 'reversed', 'least', 'at', 'low', 'high'];
    const filters = { ...scopeOf(page), ...Object.fromEntries(names.map((name) => [name, page.get(name)])) };
    // A page number holds only for the filters that it was reached with.
    const paging = { ...page, go: (/** @type {Arguments} */ changes) => page.go({ skip: '', ...changes }) };
    const skip = Number(page.get('skip')) || 0;
    const least = el('input', { name: 'least', size: 7, placeholder: '0', value: page.get('least') });
    least.onchange = () => paging.go({ least: least.value.trim() });

    const usual = Object.entries(ORDERS).find(([order]) => order === page.get('order'))?.[1] ?? ORDERS.time;
    const sort = page.get('reversed') ? opposite(usual) : usual;
    /** @param {string} chosen */
    const onsort = (chosen) => {
      const [order, its] =
        Object.entries(ORDERS).find(([, one]) => [one, opposite(one)].includes(chosen)) ?? [];
      paging.go({ order, reversed: its === chosen ? '' : 1 });
      return true;
    };

    const body = load(el('div', 'body'), async () => {
      /** @type {Row[]} */
      const rows = await ask('allocations', { ...filters, skip, limit: PAGE_ROWS + 1 }, page.signal);
      if (!rows.length) return [empty('No allocation matches.')];
      const shown = rows.slice(0, PAGE_ROWS);
      const pager = el(
        'p',
        'buttons',
        el('span', 'dim', `${count(skip + 1)} to ${count(skip + shown.length)}`, totals(page, filters)),
        skip > 0 && button('Previous', () => page.go({ skip: Math.max(skip - PAGE_ROWS, 0) })),
        rows.length > PAGE_ROWS && button('Next', () => page.go({ skip: skip + PAGE_ROWS })),
      );
      return [pager, table(COLUMNS, shown, { sort, onsort, detail: (row) => blockStory(page.status, row) })];
    });
    /** @type {[string, string][]} */
    const ofRange = page.get('to') || page.get('state') === 'retained' ? [['retained', 'left live']] : [];
    const controls = toolbar(
      choice('Blocks', [...STATES, ...ofRange], page.get('state'), (state) => paging.go({ state })),
      el('label', { title: 'A size such as 4096 or 64K' }, 'At least', least),
      ...scopeControls(paging),
      chip(paging, `live at ${moment(Number(page.get('at')))}`, 'at'),
      chip(paging, `${page.get('low')} to ${page.get('high')}`, 'low', 'high'),
    );
    fill(page.root, controls, body);
  },
};

/**
 * What all pages come to. It takes a look at every block, so the first page does not wait for it.
 * @param {Page} page
 * @param {Arguments} filters
 */
function totals(page, filters) {
  const element = el('span', 'total');
  ask('allocation_totals', filters, page.signal).then(
    (all) => {
      const estimate = amount({ bytes: all.estimated_bytes, blocks: all.estimated_count });
      const sampled = all.estimated_bytes !== all.bytes && `, sampled from about ${estimate}`;
      fill(element, ` of ${count(all.count)}, with ${bytes(all.bytes)} in all`, sampled);
    },
    (error) => showError(element, error),
  );
  return element;
}

/**
 * Who allocated a block, and who freed it.
 * @param {Status} status
 * @param {Row} row
 * @returns {Promise<Child[]>}
 */
async function blockStory(status, row) {
  const allocation = await ask('whole_stack', { callers_id: row.callers_id, stack_id: row.stack_id });
  const sides = [el('div', {}, el('b', {}, 'Allocated by'), ...wholeStack(allocation))];
  if (row.free_ns !== null) {
    const stack = row.free_callers_id
      ? wholeStack(await ask('whole_stack', { callers_id: row.free_callers_id }))
      : [el('p', 'dim', 'Record with --free-stacks to see the stack of each free.')];
    const where = [
      `Freed at ${moment(row.free_ns)}`,
      row.free_thread && `on thread ${row.free_thread}`,
      row.free_zone && `in zone ${row.free_zone}`,
      Number.isInteger(row.free_frame) && `in frame ${row.free_frame}`,
    ];
    sides.push(el('div', 'freeing', el('b', {}, where.filter(Boolean).join(' ')), ...stack));
  }
  // Pointers are followed between heap blocks, so the one around a tracked block stands for it.
  const block = `${row.id}:${row.tracked ? 'around ' : ''}${bytes(row.size)} at ${row.address}`;
  const holders = holdersLink(status, { block, address: row.tracked ? row.address : '' });
  return [el('div', 'columns', ...sides), holders && el('p', {}, holders)];
}

/** @param {Row} row */
function timeLink(row) {
  const margin = Math.max(row.lifetime_ns ?? 1e6, 1e4);
  const view = `${Math.max(row.alloc_ns - margin, 0)}-${row.alloc_ns + 2 * margin}`;
  return link(moment(row.alloc_ns), 'timeline', { view, selected: row.zone_id && `zone:${row.zone_id}` });
}

/** @param {Row} row */
function lifetime(row) {
  if (row.lifetime_ns !== null) return duration(row.lifetime_ns);
  return el('span', `kind ${row.kind}`, row.kind === 'unknown' ? 'not freed' : row.kind);
}
