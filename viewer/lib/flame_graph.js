// A flame graph on a canvas. Stacks are hundreds of rows deep, so only the rows in view are drawn.
import { isReport } from './api.js';
import { fitText, Surface } from './canvas.js';
import { boxColors, theme } from './colors.js';
import { button, el, facts, fill } from './dom.js';
import { percent, sourceLine } from './format.js';
import { followPointer, hideTooltip } from './pointer.js';
import { metricOf, scopeOf } from './scope.js';
import { functionLinks, link } from './links.js';

const ROW_HEIGHT = 22;
/** @type {[number, number]} */
const WARM_HUES = [4, 50];

/**
 * @typedef {object} FlameNode
 * @property {Row} frame with `function`, `file` and `line`
 * @property {number} depth
 * @property {number} offset how much of the root's value lies to its left
 * @property {number} value
 * @property {number} self
 * @property {FlameNode | undefined} parent
 * @property {FlameNode[]} children
 */

/**
 * @param {{frames: Row[], nodes: number[][]}} tree the nodes are in depth-first order
 * @returns {FlameNode}
 */
export function unpack({ frames, nodes }) {
  /** @type {FlameNode[]} */
  const path = [];
  for (const [depth, frame, value, self] of nodes) {
    const parent = path[depth - 1];
    const before = parent?.children.at(-1);
    const offset = before ? before.offset + before.value : (parent?.offset ?? 0);
    path[depth] = { frame: frames[frame], depth, offset, value, self, parent, children: [] };
    parent?.children.push(path[depth]);
  }
  return path[0];
}

/**
 * @param {FlameNode} node
 * @returns {FlameNode[]} from the root to the node
 */
function pathTo(node) {
  return node.parent ? [...pathTo(node.parent), node] : [node];
}

/**
 * The value of the stacks through the boxes that pass a test.
 * @param {FlameNode} node
 * @param {(node: FlameNode) => boolean} test
 * @returns {number}
 */
function valueThrough(node, test) {
  return test(node) ? node.value : node.children.reduce((sum, child) => sum + valueThrough(child, test), 0);
}

export class FlameGraph {
  focusBar = el('p', 'buttons');
  /** The boxes that are wide enough to draw, by depth. @type {{node: FlameNode, left: number, width: number}[][]} */
  #rows = [];
  #spacer = el('div');
  #wanted = '';
  #focus;

  /**
   * @param {Page} page
   * @param {FlameNode} root
   * @param {Row} answer that it was unpacked from
   */
  constructor(page, root, answer) {
    this.page = page;
    this.answer = answer;
    this.root = this.#focus = root;
    this.format = metricOf(page).format;
    this.surface = new Surface(
      'flame-graph',
      page.signal,
      (context) => this.#draw(context),
      () => {
        this.#layOut();
        this.#revealFocus();
      },
    );
    this.scroller = el('div', 'scroller', this.surface.element, this.#spacer);
    this.scroller.onscroll = () => {
      hideTooltip();
      this.surface.redraw();
    };
    followPointer(this.surface.element, {
      hover: (x, y) => this.#describe(this.#nodeAt(x, y)),
      click: (x, y) => this.#zoomTo(this.#nodeAt(x, y) ?? this.#focus),
    });
    window.addEventListener('keydown', (event) => event.key === 'Escape' && this.#zoomTo(root), page);
    let focus = root;
    for (const name of page.get('zoom').split('\n')) {
      focus = focus.children.find((child) => child.frame.function === name) ?? focus;
    }
    this.#show(focus);
  }

  /**
   * Highlights the functions whose name holds a text.
   * @param {string} text
   */
  highlight(text) {
    this.#wanted = text.toLowerCase();
    this.surface.redraw();
  }

  /** The value of the stacks through the highlighted boxes. */
  matchingValue() {
    return valueThrough(this.root, (node) => this.#matches(node));
  }

  /** @param {FlameNode} node */
  #matches(node) {
    return node.depth > 0 && node.frame.function.toLowerCase().includes(this.#wanted);
  }

  /** @param {FlameNode} node */
  #zoomTo(node) {
    const names = pathTo(node).map((step) => step.frame.function);
    this.page.step({ zoom: names.slice(1).join('\n') });
    this.#show(node);
  }

  /** @param {FlameNode} node */
  #show(node) {
    const { page } = this;
    const name = node.frame.function;
    this.#focus = node;
    this.#layOut();
    this.#revealFocus();
    this.surface.redraw();
    const share = `${this.format(node.value)}, ${percent(node.value / this.root.value)}`;
    const scope = { ...scopeOf(page), metric: page.get('metric') };
    const hasLinks = node.depth > 0 && !isReport && !node.frame.stand_in;
    const everywhere = valueThrough(this.root, (other) => other.depth > 0 && other.frame.function === name);
    const least = this.answer.omitted > 0 ? 'at least ' : '';
    const links = [
      link('Callers and callees', 'functions', { ...scope, function: name }),
      link('Only stacks through it', 'flame', { ...scope, through: name, inverted: page.get('inverted') }),
      ...functionLinks(page, name, this.answer),
    ];
    fill(
      this.focusBar,
      el('b', 'clipped', name),
      el('span', 'dim', share),
      hasLinks &&
        everywhere !== node.value &&
        el('span', 'dim', `The links are for all its calls: ${least}${this.format(everywhere)}`),
      ...(hasLinks ? links : []),
      node.depth > 0 && button('Reset zoom', () => this.#zoomTo(this.root), 'Escape'),
    );
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #nodeAt(x, y) {
    const row = this.#rows[Math.floor((y + this.scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find(({ left, width }) => x >= left && x < left + width)?.node;
  }

  /** @param {FlameNode | undefined} node */
  #describe(node) {
    if (!node) return null;
    const details = facts([
      ['In all', `${this.format(node.value)} (${percent(node.value / this.root.value)})`],
      ['Ending here', node.self > 0 && this.format(node.self)],
      ['Source', sourceLine(node.frame)],
    ]);
    return [el('b', {}, node.frame.function), details];
  }

  /** A zoom from the URL, or back to the root, can lie outside the rows in view. */
  #revealFocus() {
    const top = this.#focus.depth * ROW_HEIGHT;
    const y = top - this.scroller.scrollTop;
    if (y <= -ROW_HEIGHT || y >= this.surface.height) this.scroller.scrollTop = top - ROW_HEIGHT;
  }

  #layOut() {
    const focus = this.#focus;
    const scale = this.surface.width / focus.value;
    this.#rows = pathTo(focus)
      .slice(0, -1)
      .map((node) => [{ node, left: 0, width: this.surface.width }]);
    /** @param {FlameNode} node */
    const lay = (node) => {
      if (node.value * scale < 0.5) return;
      this.#rows[node.depth] ??= [];
      this.#rows[node.depth].push({
        node,
        left: (node.offset - focus.offset) * scale,
        width: node.value * scale,
      });
      node.children.forEach(lay);
    };
    lay(focus);
    this.#spacer.style.height = `${Math.max(this.#rows.length * ROW_HEIGHT - this.surface.height, 0)}px`;
  }

  /** @param {CanvasRenderingContext2D} context */
  #draw(context) {
    const focus = this.#focus;
    const { scrollTop } = this.scroller;
    const [first, end] = [scrollTop, scrollTop + this.surface.height].map((y) => Math.floor(y / ROW_HEIGHT));
    for (const { node, left, width } of this.#rows.slice(first, end + 1).flat()) {
      const top = node.depth * ROW_HEIGHT - scrollTop;
      const found = this.#wanted && this.#matches(node);
      const plain = node.depth ? boxColors(node.frame.function, null, WARM_HUES).fill : theme('frame');
      context.globalAlpha = node.depth < focus.depth || (this.#wanted && !found) ? 0.55 : 1;
      context.fillStyle = found ? theme('found') : plain;
      context.fillRect(left, top, Math.max(width - 1, 0.5), ROW_HEIGHT - 1);
      context.fillStyle = theme('text');
      const label = `${node.frame.function}  ${this.format(node.value)}`;
      fitText(context, label, left + 5, top + ROW_HEIGHT / 2, width - 9);
    }
  }
}
