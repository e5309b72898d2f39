// A pane of code: what the source and the assembly have in common.
import { el } from '../lib/dom.js';
import { activate } from '../lib/table.js';

export class Listing {
  /** @type {Map<Row, HTMLTableRowElement>} */
  rows = new Map();
  body = el('tbody');

  /**
   * @param {string} className
   * @param {HTMLElement[]} headings
   */
  constructor(className, headings) {
    this.table = el('table', {}, el('thead', {}, el('tr', {}, ...headings)), this.body);
    this.element = el('div', `body listing ${className}`, this.table);
    this.width = headings.length;
  }

  /**
   * @param {Row} item
   * @param {Child[]} cells
   * @param {() => void} onselect
   */
  add(item, cells, onselect) {
    const row = el('tr', {}, ...cells);
    activate(row, onselect);
    this.rows.set(item, row);
    this.body.append(row);
    return row;
  }

  /** @param {string} text */
  addDivider(text) {
    this.body.append(el('tr', 'divider', el('td', { colSpan: this.width }, text)));
  }

  /**
   * Gives a class to the rows that pass a test, and takes it from the others.
   * @param {string} className
   * @param {(item: Row) => boolean} test
   */
  mark(className, test) {
    for (const [item, row] of this.rows) row.classList.toggle(className, test(item));
  }

  /** Scrolls to the first selected row, unless one is in sight. */
  reveal() {
    const { top, bottom } = this.element.getBoundingClientRect();
    const places = [...this.body.querySelectorAll('.selected')].map((row) => row.getBoundingClientRect());
    if (!places.length || places.some((place) => place.top > top + 24 && place.bottom < bottom)) return;
    this.element.scrollTop += places[0].top - (top + bottom) / 2;
  }
}

/** @param {string[]} titles */
export function numberHeadings(titles) {
  return titles.map((title) => el('th', 'number', title));
}
