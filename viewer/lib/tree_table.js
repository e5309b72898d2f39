// A table whose rows are a tree. A click on a heading sorts each row's children.
import { button, el, fill } from './dom.js';
import { count } from './format.js';
import { activate, cell, headings, largestValues, sorted } from './table.js';

const PAGE_ROWS = 1000;
const INDENT_PIXELS = 16;

/**
 * Gives each row its `parent` and `children`, and returns those without a parent.
 * @param {Row[]} rows in depth-first order, with their `depth`
 */
export function nest(rows) {
  /** @type {Row[]} */
  const path = [];
  for (const row of rows) {
    path[row.depth] = Object.assign(row, { parent: path[row.depth - 1], children: [] });
    row.parent?.children.push(row);
  }
  return rows.filter((row) => !row.parent);
}

/**
 * A row and all below it.
 * @param {Row} row
 * @param {(row: Row) => Row[]} children
 */
export function descendants(row, children = (parent) => parent.children) {
  /** @type {Row[][]} */
  const [all, pending] = [[], [row]];
  for (let next; (next = pending.pop());) {
    all.push(next);
    for (const child of [...children(next)].reverse()) pending.push(child);
  }
  return all;
}

/**
 * @typedef {object} TreeOptions
 * @property {(row: Row) => boolean} [startsOpen] by default all do
 * @property {(row: Row) => void} [select] without it, a click on a row opens or closes it
 */

export class TreeTable {
  #body = el('tbody');
  #rest = el('p', 'buttons rest dim');
  /** The rows that the user opened or closed. @type {Set<Row>} */
  #toggled = new Set();
  #limit = PAGE_ROWS;
  /** @type {((row: Row) => boolean) | null} */
  #test = null;
  /** @type {Row | undefined} */
  selected;

  /**
   * @param {Page} page keeps the sort
   * @param {Column[]} columns the first is indented
   * @param {Row[]} roots from `nest`
   * @param {TreeOptions} options
   */
  constructor(page, columns, roots, options = {}) {
    this.page = page;
    this.columns = columns;
    this.top = { children: roots };
    this.options = options;
    this.largest = largestValues(columns, descendants(this.top));
    const head = headings(columns, page.get('sort'), (sort) => {
      page.set({ sort });
      this.show();
    });
    this.element = el('div', 'tree', el('table', {}, head, this.#body), this.#rest);
  }

  /**
   * Shows the rows that pass a test as a flat list, or with null the tree.
   * @param {((row: Row) => boolean) | null} test
   */
  filter(test) {
    this.#test = test;
    this.show();
  }

  show() {
    const sort = this.page.get('sort');
    /** @param {Row} row */
    const open = (row) => (row === this.top || this.#isOpen(row) ? sorted(row.children, sort) : []);
    const rows = this.#test
      ? sorted(descendants(this.top).slice(1).filter(this.#test), sort)
      : descendants(this.top, open).slice(1);
    fill(this.#body, ...rows.slice(0, this.#limit).map((row) => this.#line(row)));
    const more = button('Show more', () => {
      this.#limit += PAGE_ROWS;
      this.show();
    });
    const hidden = rows.length - this.#limit;
    const rest = hidden > 0 ? [`${count(hidden)} more of ${count(rows.length)} not shown`, more] : [];
    fill(this.#rest, ...(rows.length ? rest : ['Nothing matches.']));
  }

  /** @param {Row} row */
  #isOpen(row) {
    return (this.options.startsOpen?.(row) ?? true) !== this.#toggled.has(row);
  }

  /** @param {Row} row */
  #line(row) {
    const line = el(
      'tr',
      row === this.selected ? 'selected' : '',
      ...this.columns.map((column, i) => cell(column, row, this.largest[i])),
    );
    /** @param {() => void} change */
    const keepingFocus = (change) => {
      const index = line.sectionRowIndex;
      change();
      this.show();
      this.#body.rows[index]?.focus({ preventScroll: true });
    };
    const toggle = () => keepingFocus(() => this.#toggled.delete(row) || this.#toggled.add(row));
    const { select } = this.options;
    activate(line, select ? () => keepingFocus(() => select((this.selected = row))) : toggle);
    if (this.#test) return line;

    const arrow = el('span', 'arrow', row.children.length > 0 && (this.#isOpen(row) ? '▾' : '▸'));
    arrow.style.marginLeft = `${(row.depth - this.top.children[0].depth) * INDENT_PIXELS}px`;
    arrow.onclick = (event) => {
      event.stopPropagation();
      toggle();
    };
    line.addEventListener('keydown', (event) => {
      if (event.key === (this.#isOpen(row) ? 'ArrowLeft' : 'ArrowRight')) toggle();
    });
    line.cells[0].prepend(arrow);
    return line;
  }
}
