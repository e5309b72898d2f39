// The cost columns that source lines and instructions share.
import { el } from '../lib/dom.js';
import { bytes, count, percent } from '../lib/format.js';
import { metricOf } from '../lib/scope.js';
import { cell } from '../lib/table.js';

/** @type {Column[]} */
const COLUMNS = [
  { title: 'CPU', key: 'cpu_share', format: percent, bar: true },
  { title: 'IPC', key: 'ipc', format: (value) => value.toFixed(2) },
  { title: 'Branch miss', key: 'branch_miss_rate', format: percent },
  { title: 'Cache miss', key: 'cache_miss_rate', format: percent },
  { title: 'Allocated', key: 'alloc_bytes', format: bytes, bar: true },
  { title: 'Count', key: 'alloc_count', format: count },
  { title: 'Live', key: 'live_bytes', format: bytes },
  { title: 'Lost', key: 'leaked_bytes', format: bytes },
];

/** The metrics that one of those columns shows already. @type {Record<string, string>} */
const KEYS = { total: 'alloc_bytes', count: 'alloc_count', retained: 'live_bytes' };

/**
 * The metric that the user came with, if any, goes first.
 * @param {Page} page
 * @returns {Column[]}
 */
function columnsFor(page) {
  const all = COLUMNS.map((column) =>
    column.key === 'live_bytes' && page.get('to') ? { ...column, title: 'Left live' } : column,
  );
  if (!page.get('metric')) return all;
  const { name, label, format } = metricOf(page);
  const known = all.find((column) => column.key === KEYS[name] || column.title === label);
  return [
    { ...(known ?? { title: label, key: 'weight', format }), bar: true },
    ...all.filter((column) => column !== known),
  ];
}

/**
 * A narrow pane shows only the first cost, and leaves its room to the code.
 * @param {HTMLElement[]} cells
 */
function withMinor(cells) {
  for (const element of cells.slice(1)) element.classList.add('minor');
  return cells;
}

export class Costs {
  /**
   * Only the columns in which the function has a cost are shown.
   * @param {Page} page
   * @param {Row} annotation
   */
  constructor(page, annotation) {
    this.side = page.get('own') ? 'own' : 'total';
    this.whole = this.#amounts(annotation);
    this.columns = columnsFor(page).filter(({ key }) => this.whole[key]);
  }

  /**
   * The counters' ratios are only ever the code's own, so they show on both sides.
   * @param {Row} item
   * @returns {Row}
   */
  #amounts({ cost }) {
    return { ...cost?.own, ...cost?.[this.side] };
  }

  headings() {
    return withMinor(this.columns.map(({ title }) => el('th', 'number', title)));
  }

  /** @param {Row} item a line or an instruction */
  cells(item) {
    const amounts = this.#amounts(item);
    return withMinor(
      this.columns.map((column) =>
        cell(column, { [column.key]: amounts[column.key] || null }, this.whole[column.key]),
      ),
    );
  }

  /**
   * By the first column.
   * @param {Row[]} items
   */
  costliest(items) {
    /** @param {Row} item */
    const weight = (item) => this.#amounts(item)[this.columns[0]?.key] ?? 0;
    const most = items.reduce((best, item) => Math.max(best, weight(item)), 0);
    return items.find((item) => most && weight(item) === most);
  }

  summary() {
    const parts = this.columns.map(({ title, key, format }) => `${title} ${format?.(this.whole[key])}`);
    return parts.join(' · ') || 'No cost was recorded here.';
  }
}
