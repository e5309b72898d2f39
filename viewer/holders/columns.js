// The amounts that holders, types and sites have in common.
import { bytes, count, signed } from '../lib/format.js';

/**
 * @param {Page} page if it compares two snapshots, the changes come first
 * @param {string} title of the bytes
 * @returns {Column[]}
 */
export function amountColumns(page, title) {
  if (!page.get('since')) {
    return [
      { title, key: 'bytes', format: bytes, bar: true },
      { title: 'Blocks', key: 'blocks', format: count },
    ];
  }
  return [
    { title: 'Change', key: 'grown_bytes', format: signed(bytes), bar: true },
    { title: 'In blocks', key: 'grown_blocks', format: signed(count) },
    { title, key: 'bytes', format: bytes },
  ];
}

/**
 * What a holder's or a pointer's blocks are, as far as that is known.
 * @param {Row} row with `type` and `origin`
 */
export function whatOf({ type, origin }) {
  return [type, origin && `from ${origin.label}`].filter(Boolean).join(', ');
}

/** @param {Row} row with `grown_bytes` and `grown_blocks` */
export function change(row) {
  return `${signed(bytes)(row.grown_bytes)}, ${signed(count)(row.grown_blocks)} blocks`;
}
