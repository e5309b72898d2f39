import { isReport } from './api.js';
import { button, el, fill, load } from './dom.js';
import { count } from './format.js';

const MORE_FACTOR = 4;
const MOST_ROWS = 20000;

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
function columnClass(column) {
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
 * Headings that sort on a click. A sort is a column's key, after a minus if the largest come first.
 * @param {Column[]} columns
 * @param {string} sort the one at first, or ''
 * @param {(sort: string) => void} onsort
 */
export function headings(columns, sort, onsort) {
  const cells = columns.map((column) => el('th', columnClass(column), column.title));
  /** @param {string} chosen */
  const mark = (chosen) =>
    columns.forEach(({ key }, i) => {
      cells[i].ariaSort = chosen === key ? 'ascending' : chosen === `-${key}` ? 'descending' : null;
    });
  columns.forEach(({ key, format, unsorted }, i) => {
    if (unsorted) return;
    activate(cells[i], () => {
      const descending = cells[i].ariaSort ? cells[i].ariaSort === 'ascending' : Boolean(format);
      const chosen = descending ? `-${key}` : key;
      mark(chosen);
      onsort(chosen);
    });
  });
  mark(sort);
  return el('thead', {}, el('tr', {}, ...cells));
}

/**
 * @param {Row[]} rows
 * @param {string} sort
 */
export function sorted(rows, sort) {
  const [sign, key] = sort.startsWith('-') ? [-1, sort.slice(1)] : [1, sort];
  return key ? [...rows].sort((a, b) => sign * compare(a[key], b[key])) : rows;
}

/**
 * @param {Column[]} columns
 * @param {Row[]} rows
 */
export function largestValues(columns, rows) {
  return columns.map(({ key }) => rows.reduce((most, row) => Math.max(most, row[key] ?? 0), 0));
}

/**
 * What a row's click does.
 * @typedef {{select?: (row: Row) => void, detail?: (row: Row) => Promise<Child[]>}} Actions
 */

/**
 * A table that sorts by a click on a heading, unless `onsort` returns true to say that it takes care of that.
 * @param {Column[]} columns
 * @param {Row[]} rows already in the order of `sort`
 * @param {Actions & {sort?: string, onsort?: (sort: string) => boolean}} options
 */
export function table(columns, rows, { select, detail, sort = '', onsort } = {}) {
  const largest = largestValues(columns, rows);

  /** @param {Row} row */
  const makeLine = (row) => {
    const line = el('tr', {}, ...columns.map((column, i) => cell(column, row, largest[i])));
    if (select) activate(line, () => select(row));
    if (detail) activate(line, () => toggleDetail(line, () => detail(row)));
    return line;
  };
  const body = el('tbody', {}, ...rows.map(makeLine));
  const head = headings(
    columns,
    sort,
    (chosen) => onsort?.(chosen) || fill(body, ...sorted(rows, chosen).map(makeLine)),
  );
  return el('table', {}, head, body);
}

/**
 * The tables of one answer. The URL keeps how each is sorted and how many rows it shows. The server applies both,
 * so that the first rows are those of the whole table.
 */
export class Tables {
  /**
   * @param {Page} page
   * @param {string[]} names as the server knows them
   * @param {() => void} reload asks again
   */
  constructor(page, names, reload) {
    this.page = page;
    this.names = names;
    this.reload = reload;
  }

  /** @returns {Arguments} what to add to the request */
  arguments() {
    const keys = isReport ? [] : this.names.flatMap((name) => [`sort.${name}`, `rows.${name}`]);
    return Object.fromEntries(keys.map((key) => [key, this.page.get(key)]));
  }

  /**
   * @param {string} name
   * @param {Column[]} columns
   * @param {Listed | Row[]} listed
   * @param {Actions} actions
   */
  show(name, columns, listed, actions = {}) {
    const { rows, count: all } = Array.isArray(listed) ? { rows: listed, count: listed.length } : listed;
    const isCut = all > rows.length;
    const isFixed = isCut && isReport;
    const sort = isFixed ? '' : this.page.get(`sort.${name}`);
    /** @param {string} chosen */
    const onsort = (chosen) => {
      this.page.set({ [`sort.${name}`]: chosen });
      if (isCut) this.reload();
      return isCut;
    };
    const shown = isFixed ? columns.map((column) => ({ ...column, unsorted: true })) : columns;
    const element = table(shown, isCut ? rows : sorted(rows, sort), { ...actions, sort, onsort });
    return el('div', `table-${name}`, element, this.rest(name, { rows, count: all }));
  }

  /**
   * Says how many rows are not shown, and offers more.
   * @param {string} name
   * @param {Listed} listed
   */
  rest(name, { rows, count: all }, most = MOST_ROWS) {
    const more = () => {
      this.page.set({ [`rows.${name}`]: rows.length * MORE_FACTOR });
      this.reload();
    };
    const text = `${count(all - rows.length)} more of ${count(all)} not shown`;
    const offer = !isReport && rows.length < most && button('Show more', more);
    return all > rows.length && el('p', 'buttons rest dim', text, offer);
  }
}

/**
 * @param {unknown} a
 * @param {unknown} b
 */
function compare(a, b) {
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  return String(a ?? '').localeCompare(String(b ?? ''), 'en', { numeric: true });
}
