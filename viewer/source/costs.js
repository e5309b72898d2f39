// The cost columns that source lines and instructions share.
import { bytes, count, percent } from '../lib/format.js';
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
  { title: 'Leaked', key: 'leaked_bytes', format: bytes },
];

export class Costs {
  /**
   * Only the columns in which the function has a cost are shown.
   * @param {Row} annotation
   * @param {boolean} own leaves out what callees cost
   */
  constructor(annotation, own) {
    this.side = own ? 'own' : 'total';
    this.whole = this.#amounts(annotation);
    this.columns = COLUMNS.filter(({ key }) => this.whole[key]);
  }

  /**
   * The counters' ratios are only ever the code's own, so they show on both sides.
   * @param {Row} item
   * @returns {Row}
   */
  #amounts({ cost }) {
    return { ...cost?.own, ...cost?.[this.side] };
  }

  titles() {
    return this.columns.map(({ title }) => title);
  }

  /** @param {Row} item a line or an instruction */
  cells(item) {
    const amounts = this.#amounts(item);
    return this.columns.map((column) =>
      cell(column, { [column.key]: amounts[column.key] || null }, this.whole[column.key]),
    );
  }

  /**
   * By the first column: CPU time if there is any, else bytes.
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
