// How pools and tables of sites look everywhere.
import { poolColor } from './colors.js';
import { el, swatch } from './dom.js';
import { bytes, trackedSuffix } from './format.js';
import { holdersLink } from './links.js';
import { siteStack } from './stacks.js';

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
export const SITE_COLUMN = {
  title: 'Allocated by',
  key: 'summary',
  wide: true,
  cell: (row) => {
    const [first, ...callers] = String(row.summary).split(' <- ');
    const rest = el('span', 'dim', callers.map((caller) => ` ← ${caller}`).join(''));
    return el('span', { title: row.summary }, first, rest);
  },
};

/**
 * The same for a narrow panel, with the pool on a second line.
 * @type {Column}
 */
export const NARROW_SITE_COLUMN = {
  ...SITE_COLUMN,
  cell: (row) => el('span', {}, SITE_COLUMN.cell?.(row), el('div', 'dim', POOL_COLUMN.cell?.(row))),
};

/**
 * What a site's row opens to.
 * @param {Status} status
 * @param {Row} site with its `stack`
 * @param {Arguments} scope of the row's amounts
 */
export function siteDetail(status, site, scope = {}) {
  const identity = { pool: site.pool, site: `${site.stack_id}:${site.function ?? 'without a stack'}` };
  const holders = !site.tracked && holdersLink(status, { ...scope, ...identity });
  return [...siteStack(site.stack, status, scope), holders && el('p', {}, holders)];
}
