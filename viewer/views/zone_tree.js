import { ask, isUntracked } from '../lib/api.js';
import { checkbox, el, empty, fill, load, notice, searchBox, toolbar } from '../lib/dom.js';
import { bytes, count, duration, percent } from '../lib/format.js';
import { link, sourceLink } from '../lib/links.js';
import { scopeChips, scopeOf, refreshButton } from '../lib/scope.js';
import { unfreedColumns } from '../lib/sites.js';
import { nest, TreeTable } from '../lib/tree_table.js';

/** @type {Column[]} */
const NUMBER_COLUMNS = [
  { title: 'Calls', key: 'calls', format: count },
  { title: 'Total', key: 'total_ns', format: duration, bar: true },
  { title: 'Of parent', key: 'parent_share', format: percent },
  { title: 'Self', key: 'self_ns', format: duration, bar: true },
  { title: 'Median', key: 'p50_ns', format: duration },
  { title: '99%', key: 'p99_ns', format: duration },
  { title: 'Longest', key: 'max_ns', format: duration },
  { title: 'Allocations', key: 'alloc_count', format: count },
  { title: 'Allocated', key: 'alloc_bytes', format: bytes, bar: true },
  { title: 'Live', key: 'live_bytes', format: bytes, bar: true },
];

/** @type {Column} */
const SUSPENDED = { title: 'Suspended', key: 'suspended_ns', format: duration, bar: true };
/** @type {Column} */
const RUNNING = { title: 'Running', key: 'running_ns', format: duration, bar: true };

/** @param {Row[]} rows */
function numberColumns(rows) {
  const [calls, total, ...rest] = NUMBER_COLUMNS;
  return rows.some((row) => row.suspended_ns) ? [calls, total, RUNNING, SUSPENDED, ...rest] : NUMBER_COLUMNS;
}

/** @type {View} */
export const zoneTree = {
  name: 'zones',
  title: 'Zones',
  mount(page) {
    const search = searchBox('Search zones', page.get('search'));
    const threads = page.get('threads');
    const body = el('div', 'body');
    /** @param {Row} row */
    const name = (row) => {
      const thread =
        row.thread > 0 && (search.value || !row.depth) && `${row.thread_name ?? ''} ${row.thread}`;
      return el(
        'span',
        { title: row.path },
        search.value ? row.path : row.name,
        row.open_calls > 0 && el('span', 'dim', ` [${count(row.open_calls)} open]`),
        thread && el('span', 'dim', ` ${thread}`),
      );
    };
    let isEmpty = false;
    const make = async () => {
      const { rows, count: all } = await ask('zone_tree', { ...scopeOf(page), threads }, page.signal);
      isEmpty = !rows.length;
      if (isEmpty && (page.get('from') || page.get('to'))) return [empty('No zone is in this range.')];
      if (isEmpty) return [empty('This capture has no zones. MEMPROF_ZONE marks them in a program.')];
      /** @type {Column[]} */
      const columns = [
        { title: 'Zone', key: 'name', wide: true, cell: name },
        ...numberColumns(rows),
        ...unfreedColumns(rows),
        { title: '', key: 'path', unsorted: true, cell: (row) => links(page, row) },
      ];
      const tree = new TreeTable(page, columns, nest(rows));
      const filter = () => {
        const text = search.value.toLowerCase();
        tree.filter(text ? (row) => row.name.toLowerCase().includes(text) : null);
      };
      search.oninput = () => {
        page.set({ search: search.value });
        filter();
      };
      filter();
      const cut =
        all > rows.length &&
        notice(
          `The last ${count(all - rows.length)} of the tree’s ${count(all)} rows are left out. Choose a range or a thread.`,
        );
      const tracked = page.status.has_tracked && !isUntracked;
      return [cut, tree.element, tracked && el('p', 'dim', 'Allocations include tracked blocks.')];
    };
    load(body, make);
    page.onGrowth(() => isEmpty && load(body, make));
    const split = checkbox('By thread', Boolean(threads), (on) => page.go({ threads: on ? 1 : '' }));
    fill(page.root, toolbar(search, split, ...scopeChips(page), refreshButton(page)), body);
  },
};

/**
 * @param {Page} page
 * @param {Row} row
 */
function links(page, row) {
  const thread = row.thread ? { thread: row.thread } : {};
  const scope = { ...scopeOf(page), ...thread, node: `${row.node}:${row.path}`, inside: '' };
  return el(
    'span',
    'buttons',
    row.calls > 0 && link('longest', 'timeline', { ...scope, search: row.name, find: 'longest' }),
    link('stacks', 'flame', { ...scope, metric: 'total' }),
    row.function && sourceLink('source', row, scope),
  );
}
