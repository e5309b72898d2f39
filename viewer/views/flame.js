import { ask, isReport } from '../lib/api.js';
import { fitText, Surface } from '../lib/canvas.js';
import { boxColors, theme } from '../lib/colors.js';
import { button, checkbox, el, empty, facts, fill, load, searchBox, toolbar } from '../lib/dom.js';
import { percent, place } from '../lib/format.js';
import { followPointer } from '../lib/pointer.js';
import { metricButtons, metricOf, scopeControls, scopeOf } from '../lib/scope.js';
import { link, sourceLink } from '../lib/sites.js';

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

/** @type {View} */
export const flame = {
  name: 'flame',
  title: 'Flame graph',
  mount(page) {
    const metric = metricOf(page);
    const search = searchBox('Search functions', page.get('search'));
    const matched = el('span', { className: 'dim', role: 'status' });
    const inverted = page.get('inverted');
    const invert = checkbox('Innermost first', Boolean(inverted), (on) => page.go({ inverted: on ? 1 : '' }));
    const body = load(el('div', 'body'), async () => {
      const tree = await ask('flame', { metric: metric.name, inverted, ...scopeOf(page) }, page.signal);
      const root = unpack(tree);
      if (!root.value) return [empty(metric.nothing)];
      const graph = new FlameGraph(page, root);
      const highlight = () => {
        const value = graph.search(search.value);
        fill(matched, search.value && `${metric.format(value)} (${percent(value / root.value)}) matches`);
      };
      search.oninput = () => {
        page.set({ search: search.value });
        highlight();
      };
      highlight();
      return [graph.focusBar, graph.surface.element, hint(page, tree.omitted)];
    });
    fill(page.root, toolbar(metricButtons(page), ...scopeControls(page), invert, search, matched), body);
  },
};

/**
 * @param {Page} page
 * @param {number} omitted
 */
function hint(page, omitted) {
  const { depth } = page.status.capture;
  const limit = metricOf(page).name === 'cpu' ? '' : ` Stacks hold up to ${depth} frames: --depth sets that.`;
  const narrow = omitted ? ` ${omitted} boxes are too narrow to be drawn or searched.` : '';
  return el('p', 'dim', `Click a box to zoom.${limit}${narrow}`);
}

/**
 * @param {{frames: Row[], nodes: number[][]}} tree the nodes are in depth-first order
 * @returns {FlameNode}
 */
function unpack({ frames, nodes }) {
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

class FlameGraph {
  focusBar = el('p', 'buttons');
  /** @type {{node: FlameNode, left: number, width: number}[]} */
  #boxes = [];
  #wanted = '';
  #focus;

  /**
   * @param {Page} page
   * @param {FlameNode} root
   */
  constructor(page, root) {
    this.page = page;
    this.root = this.#focus = root;
    this.format = metricOf(page).format;
    this.surface = new Surface('flame-graph', page.signal, (context) => this.#draw(context));
    followPointer(this.surface.element, {
      hover: (x, y) => this.#describe(this.#nodeAt(x, y)),
      click: (x, y) => this.#zoomTo(this.#nodeAt(x, y) ?? this.#focus),
    });
    window.addEventListener('keydown', (event) => event.key === 'Escape' && this.#zoomTo(root), page);
    let focus = root;
    for (const name of page.get('zoom').split('\n')) {
      focus = focus.children.find((child) => child.frame.function === name) ?? focus;
    }
    this.#zoomTo(focus);
  }

  /**
   * Highlights the functions whose name holds a text, and gives the value of the stacks through them.
   * @param {string} text
   */
  search(text) {
    this.#wanted = text.toLowerCase();
    this.surface.redraw();
    /** @type {(node: FlameNode) => number} */
    const value = (node) =>
      this.#matches(node) ? node.value : node.children.reduce((a, c) => a + value(c), 0);
    return value(this.root);
  }

  /** @param {FlameNode} node */
  #matches(node) {
    return node.depth > 0 && node.frame.function.toLowerCase().includes(this.#wanted);
  }

  /** @param {FlameNode} node */
  #zoomTo(node) {
    const { page } = this;
    const name = node.frame.function;
    this.#focus = node;
    page.set({
      zoom: pathTo(node)
        .slice(1)
        .map((step) => step.frame.function)
        .join('\n'),
    });
    /** @type {(top: FlameNode) => number} */
    const deepest = (top) => top.children.reduce((most, child) => Math.max(most, deepest(child)), top.depth);
    this.surface.element.style.height = `${(deepest(node) + 1) * ROW_HEIGHT}px`;
    this.surface.redraw();
    const share = `${this.format(node.value)}, ${percent(node.value / this.root.value)}`;
    const scope = { ...scopeOf(page), metric: page.get('metric') };
    const links = [
      sourceLink('Source', node.frame, scope),
      link('Callers and callees', 'functions', { ...scope, function: name }),
      link('Only stacks through it', 'flame', { ...scope, through: name }),
    ];
    fill(
      this.focusBar,
      el('b', 'clipped', name),
      el('span', 'dim', share),
      ...(node.depth && !isReport ? links : []),
      node.depth > 0 && button('Reset zoom', () => this.#zoomTo(this.root), 'Escape'),
    );
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #nodeAt(x, y) {
    const depth = Math.floor(y / ROW_HEIGHT);
    return this.#boxes.find(({ node, left, width }) => node.depth === depth && x >= left && x < left + width)
      ?.node;
  }

  /** @param {FlameNode | undefined} node */
  #describe(node) {
    if (!node) return null;
    const details = facts([
      ['In all', `${this.format(node.value)} (${percent(node.value / this.root.value)})`],
      ['Ending here', node.self > 0 && this.format(node.self)],
      ['Source', place(node.frame)],
    ]);
    return [el('b', {}, node.frame.function), details];
  }

  /** @param {CanvasRenderingContext2D} context */
  #draw(context) {
    const focus = this.#focus;
    const scale = this.surface.width / focus.value;
    this.#boxes = pathTo(focus)
      .slice(0, -1)
      .map((node) => ({ node, left: 0, width: this.surface.width }));
    /** @param {FlameNode} node */
    const lay = (node) => {
      if (node.value * scale < 0.5) return;
      this.#boxes.push({ node, left: (node.offset - focus.offset) * scale, width: node.value * scale });
      node.children.forEach(lay);
    };
    lay(focus);

    for (const { node, left, width } of this.#boxes) {
      const top = node.depth * ROW_HEIGHT;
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
