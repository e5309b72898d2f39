// How pools, call stacks and links between views look everywhere.
import { ask, isReport, withArguments } from './api.js';
import { poolColor } from './colors.js';
import { el, swatch } from './dom.js';
import { place } from './format.js';
import { table } from './table.js';

/**
 * A link to a view. An exported report, which has few views, gets the text alone.
 * @param {string} text
 * @param {string} view
 * @param {Arguments} values
 */
export function link(text, view, values = {}) {
  return isReport ? el('span', {}, text) : el('a', { href: withArguments(`#${view}`, values) }, text);
}

/**
 * @param {string} text
 * @param {Row} frame with `function`, `file`, `line` and perhaps `module_id`
 * @param {Arguments} window its `from` and `to` narrow the costs
 */
export function sourceLink(text, frame, { from, to } = {}) {
  const { module_id: module, file, line } = frame;
  return link(text, 'source', { function: frame.function, module, file, line, from, to });
}

/**
 * @param {Status} status
 * @returns {Column}
 */
export function poolColumn(status) {
  const ids = new Map(status.pools.map((row) => [row.pool, row.pool_id]));
  return {
    title: 'Pool',
    key: 'pool',
    cell: (row) => el('span', 'pool', swatch(poolColor(ids.get(row.pool))), row.pool),
  };
}

/** @type {Column} */
const SITE_COLUMN = {
  title: 'Allocated by',
  key: 'function',
  wide: true,
  cell: (row) => {
    const callers = (row.callstack ?? '')
      .split(' <- ')
      .slice(1)
      .map((/** @type {string} */ f) => ` ← ${f}`);
    const rest = el('span', 'dim', ` ${place(row)}${callers.join('')}`);
    return el('span', { title: row.callstack ?? '' }, row.function ?? '(no stack)', rest);
  },
};

/**
 * The frames of a row's stack, each linked to its source.
 * @param {Row} row with `stack_id` and `callstack`
 * @returns {Promise<Child[]>}
 */
export async function stackDetail(row) {
  if (isReport || !row.stack_id) {
    const lines = String(row.callstack ?? '(no stack)').split(' <- ');
    return [el('ol', 'stack', ...lines.map((line) => el('li', {}, line)))];
  }
  /** @type {Row[]} */
  const frames = await ask('stack', { id: row.stack_id });
  const items = frames.map((frame) => {
    const notes = [place(frame), frame.module, frame.inlined && 'inlined'].filter(Boolean).join(' · ');
    return el('li', {}, sourceLink(frame.function, frame), el('span', 'dim', ` ${notes}`));
  });
  return [el('ol', 'stack', ...items)];
}

/**
 * A table of allocation sites whose rows open to show their stacks.
 * @param {Status} status
 * @param {Column[]} columns those before the pool and the site
 * @param {Row[]} rows
 */
export function siteTable(status, columns, rows) {
  return table([...columns, poolColumn(status), SITE_COLUMN], rows, { detail: stackDetail });
}

/**
 * The same for a narrow panel, with the pool on a second line.
 * @param {Status} status
 * @param {Column[]} columns
 * @param {Row[]} rows
 */
export function narrowSiteTable(status, columns, rows) {
  const pools = poolColumn(status);
  /** @param {Row} row */
  const cell = (row) => el('span', {}, SITE_COLUMN.cell?.(row), el('div', 'dim', pools.cell?.(row)));
  return table([...columns, { ...SITE_COLUMN, cell }], rows, { detail: stackDetail });
}
