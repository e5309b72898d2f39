import { ask, isUntracked } from '../lib/api.js';
import { checkbox, el, empty, fill, load, notice, searchBox, toolbar } from '../lib/dom.js';
import { bytes, count, duration, percent } from '../lib/format.js';
import { refreshButton, scopeOf, windowChip } from '../lib/scope.js';
import { windowInputs } from '../lib/window.js';
import { link, sourceLink } from '../lib/links.js';
import { unfreedColumns } from '../lib/sites.js';
import { activate, cell, columnClass } from '../lib/table.js';

const MOST_ROWS = 1000;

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

/** @type {View} */
export const zoneTree = {
  name: 'zones',
  title: 'Zones',
  mount(page) {
    const search = searchBox('Search zones', page.get('search'));
    const threads = page.get('threads');
    const body = load(el('div', 'body'), async () => {
      const { rows, count: all } = await ask('zone_tree', { ...scopeOf(page), threads }, page.signal);
      if (!rows.length && (page.get('from') || page.get('to'))) return [empty('No zone is in this range.')];
      if (!rows.length) return [empty('This capture has no zones. MEMPROF_ZONE marks them in a program.')];
      const tree = new Tree(rows);
      search.oninput = () => {
        page.set({ search: search.value });
        tree.show(search.value);
      };
      tree.show(search.value);
      const cut =
        all > rows.length && notice(`The first ${count(rows.length)} of ${count(all)} rows of the tree.`);
      const tracked = page.status.has_tracked && !isUntracked;
      return [cut, tree.element, tree.note, tracked && el('p', 'dim', 'Allocations include tracked blocks.')];
    });
    const split = checkbox('By thread', Boolean(threads), (on) => page.go({ threads: on ? 1 : '' }));
    fill(
      page.root,
      toolbar(search, split, windowInputs(page, page.go), windowChip(page), refreshButton(page)),
      body,
    );
  },
};

class Tree {
  note = el('p', 'dim');
  #body = el('tbody');
  /** @type {Set<Row>} */
  #closed = new Set();
  #search = '';

  /** @param {Row[]} rows in depth-first order */
  constructor(rows) {
    this.rows = rows.map((row, i) => Object.assign(row, { branch: rows[i + 1]?.depth > row.depth }));
    /** @type {Column[]} */
    this.columns = [
      { title: 'Zone', key: 'name', wide: true, cell: (row) => this.#name(row) },
      ...NUMBER_COLUMNS,
      ...unfreedColumns(rows),
      { title: '', key: 'path', cell: links },
    ];
    this.largest = this.columns.map(({ key }) => rows.reduce((most, row) => Math.max(most, row[key]), 0));
    const headings = this.columns.map((column) => el('th', columnClass(column), column.title));
    this.element = el('table', {}, el('thead', {}, el('tr', {}, ...headings)), this.#body);
  }

  /** @param {Row} row */
  #name(row) {
    const arrow = el('span', 'arrow', row.branch && (this.#closed.has(row) ? '▸' : '▾'));
    const thread = row.thread > 0 && !row.depth && el('span', 'dim', ` ${row.thread_name} ${row.thread}`);
    const name = el('span', { title: row.path }, arrow, this.#search ? row.path : row.name, thread);
    name.style.paddingLeft = `${this.#search ? 0 : row.depth * 16}px`;
    return name;
  }

  /** @param {string} search */
  show(search) {
    this.#search = search;
    let hiddenBelow = Infinity;
    const visible = this.rows.filter((row) => {
      if (search) return row.name.toLowerCase().includes(search.toLowerCase());
      if (row.depth > hiddenBelow) return false;
      hiddenBelow = this.#closed.has(row) ? row.depth : Infinity;
      return true;
    });
    fill(
      this.#body,
      ...visible.slice(0, MOST_ROWS).map((row) => {
        const line = el('tr', {}, ...this.columns.map((column, i) => cell(column, row, this.largest[i])));
        activate(line, () => {
          if (!this.#closed.delete(row)) this.#closed.add(row);
          this.show(search);
        });
        return line;
      }),
    );
    const cut = visible.length > MOST_ROWS && `The first ${MOST_ROWS} rows. Search, or close a branch.`;
    fill(this.note, visible.length ? cut : 'No zone matches.');
  }
}

/** @param {Row} row */
function links(row) {
  return el(
    'span',
    'buttons',
    link('longest', 'timeline', { search: row.name, find: 'longest' }),
    link('stacks', 'flame', { zone: row.path, thread: row.thread || '', metric: 'total' }),
    row.function && sourceLink('source', row),
  );
}
