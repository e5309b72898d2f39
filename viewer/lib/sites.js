// How pools and tables of sites look everywhere.
import { poolColor } from './colors.js';
import { el, swatch } from './dom.js';
import { bytes, trackedSuffix } from './format.js';
import { table } from './table.js';

/** @type {Column} */
export const POOL_COLUMN = {
  title: 'Pool',
  key: 'pool',
  cell: (row) =>
    el('span', 'pool', swatch(poolColor(row.pool_id)), row.pool, el('span', 'dim', trackedSuffix(row))),
};

/**
 * A column of unfreed bytes, if they are not the live ones in every row.
 * @param {Row[]} rows
 * @returns {Column[]}
 */
export function unfreedColumns(rows) {
  const differs = rows.some((row) => row.unfreed_bytes !== row.live_bytes);
  return differs ? [{ title: 'Unfreed', key: 'unfreed_bytes', format: bytes }] : [];
}

/** @type {Column} */
const SITE_COLUMN = {
  title: 'Allocated by',
  key: 'function',
  wide: true,
  cell: (row) => {
    const [first, ...callers] = String(row.summary).split(' <- ');
    const rest = el('span', 'dim', callers.map((caller) => ` ← ${caller}`).join(''));
    return el('span', { title: row.summary }, first, rest);
  },
};

/**
 * A table of allocation sites whose rows open to show their stacks.
 * @param {Column[]} columns those before the pool and the site
 * @param {Row[]} rows
 * @param {(row: Row) => Promise<Child[]>} detail
 */
export function siteTable(columns, rows, detail) {
  return table([...columns, POOL_COLUMN, SITE_COLUMN], rows, { detail });
}

/**
 * The same for a narrow panel, with the pool on a second line.
 * @param {Column[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => Promise<Child[]>} detail
 */
export function narrowSiteTable(columns, rows, detail) {
  /** @param {Row} row */
  const cell = (row) => el('span', {}, SITE_COLUMN.cell?.(row), el('div', 'dim', POOL_COLUMN.cell?.(row)));
  return table([...columns, { ...SITE_COLUMN, cell }], rows, { detail });
}
