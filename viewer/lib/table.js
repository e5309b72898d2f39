import { el, fill, load } from './dom.js';

/**
 * @param {Column} column
 * @param {Row} row
 * @param {number} largest the value that fills the column's bar
 */
export function cell(column, row, largest) {
  const value = row[column.key] ?? null;
  const text = value === null ? '' : (column.format?.(value) ?? String(value));
  const element = el('td', columnClass(column), column.cell ? column.cell(row) : text);
  if (column.format && value !== null) element.title = String(value);
  if (column.bar && value > 0) element.style.setProperty('--share', `${(100 * value) / largest}%`);
  return element;
}

/** @param {Column} column */
export function columnClass(column) {
  return [column.format && 'number', column.bar && 'bar', column.wide && 'wide'].filter(Boolean).join(' ');
}

/**
 * Makes a table row act on a click or Enter, except on its links.
 * @param {HTMLElement} line
 * @param {() => void} action
 */
export function activate(line, action) {
  line.tabIndex = 0;
  line.onclick = (event) => {
    if (!(event.target instanceof HTMLAnchorElement)) action();
  };
  line.onkeydown = (event) => {
    if (event.key === 'Enter' && event.target === line) action();
  };
}

/**
 * @param {HTMLTableRowElement} line
 * @param {() => Promise<Child[]>} make
 */
function toggleDetail(line, make) {
  const next = line.nextElementSibling;
  if (next?.className === 'detail') next.remove();
  else line.after(el('tr', 'detail', load(el('td', { colSpan: line.cells.length }), make)));
}

/**
 * A table that sorts by a click on a heading.
 * @param {Column[]} columns
 * @param {Row[]} rows
 * @param {{select?: (row: Row) => void, detail?: (row: Row) => Promise<Child[]>}} actions of a row's click
 */
export function table(columns, rows, { select, detail } = {}) {
  const largest = columns.map(({ key }) => rows.reduce((most, row) => Math.max(most, row[key] ?? 0), 0));
  const body = el('tbody');

  /** @param {Row} row */
  const makeLine = (row) => {
    const line = el('tr', {}, ...columns.map((column, i) => cell(column, row, largest[i])));
    if (select) activate(line, () => select(row));
    if (detail) activate(line, () => toggleDetail(line, () => detail(row)));
    return line;
  };

  const headings = columns.map((column) => {
    const heading = el('th', columnClass(column), column.title);
    activate(heading, () => {
      const descending = heading.ariaSort ? heading.ariaSort === 'ascending' : Boolean(column.format);
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = descending ? 'descending' : 'ascending';
      const sorted = [...rows].sort((a, b) => compare(a[column.key], b[column.key]) * (descending ? -1 : 1));
      fill(body, ...sorted.map(makeLine));
    });
    return heading;
  });
  fill(body, ...rows.map(makeLine));
  return el('table', {}, el('thead', {}, el('tr', {}, ...headings)), body);
}

/**
 * @param {unknown} a
 * @param {unknown} b
 */
function compare(a, b) {
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  return String(a ?? '').localeCompare(String(b ?? ''), 'en', { numeric: true });
}
