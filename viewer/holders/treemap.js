// Holders as nested boxes, whose areas are their retained bytes.
import { fitText, Surface } from '../lib/canvas.js';
import { boxColors, theme } from '../lib/colors.js';
import { el, facts } from '../lib/dom.js';
import { amount, bytes, signed } from '../lib/format.js';
import { followPointer } from '../lib/pointer.js';
import { change, whatOf } from './columns.js';

const [TITLE_HEIGHT, PADDING, LEAST_SIDE] = [18, 3, 2];

/** @typedef {{x: number, y: number, width: number, height: number}} Area */

/**
 * Cuts an area into parts that are as square as can be, a strip along the shorter side at a time (Bruls, Huizing
 * and van Wijk).
 * @param {number[]} values above 0, largest first
 * @param {Area} area
 */
function squarify(values, area) {
  /** @type {Area[]} */
  const parts = [];
  let { x, y, width, height } = area;
  const scale = (width * height) / values.reduce((sum, value) => sum + value, 0);
  while (parts.length < values.length) {
    const [first, side, upright] = [parts.length, Math.min(width, height), width >= height];
    /** @type {(sum: number, last: number) => number} */
    const worstRatio = (sum, last) => {
      const thickness = (sum * scale) / side;
      return Math.max((values[first] * scale) / thickness ** 2, thickness ** 2 / (values[last] * scale));
    };
    let [end, sum] = [first + 1, values[first]];
    while (end < values.length && worstRatio(sum + values[end], end) <= worstRatio(sum, end - 1))
      sum += values[end++];
    const thickness = (sum * scale) / side;
    let offset = 0;
    for (const value of values.slice(first, end)) {
      const length = (side * value) / sum;
      parts.push(
        upright
          ? { x, y: y + offset, width: thickness, height: length }
          : { x: x + offset, y, width: length, height: thickness },
      );
      offset += length;
    }
    if (upright) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
  }
  return parts;
}

export class Treemap {
  /** Parents come first. @type {(Area & {holder: Row})[]} */
  #boxes = [];
  #compares;
  /** @type {Row | undefined} */
  selected;

  /**
   * @param {Page} page
   * @param {Row} top
   * @param {{select: (holder: Row) => void, zoom: (holder: Row) => void}} actions of a click and a double click
   */
  constructor(page, top, { select, zoom }) {
    this.#compares = Boolean(page.get('since'));
    this.surface = new Surface(
      'treemap',
      page.signal,
      (context) => this.#boxes.forEach((box) => this.#draw(context, box)),
      () => {
        this.#boxes = [];
        this.#layOut(top, { x: 0, y: 0, width: this.surface.width, height: this.surface.height });
      },
    );
    const legend = this.#compares && 'Red has grown and green has shrunk. ';
    this.element = el(
      'div',
      'treemap-frame',
      this.surface.element,
      el('p', 'dim', legend, 'Click a box for its sites, and double-click to zoom.'),
    );
    followPointer(this.surface.element, {
      hover: (x, y) => this.#describe(this.#holderAt(x, y)),
      click: (x, y) => {
        const holder = this.#holderAt(x, y);
        if (!holder) return undefined;
        select((this.selected = holder));
        this.show();
        return () => zoom(holder);
      },
    });
  }

  show() {
    this.surface.redraw();
  }

  /**
   * @param {Row} holder
   * @param {Area} area
   */
  #layOut(holder, area) {
    if (!(Math.min(area.width, area.height) >= LEAST_SIDE)) return;
    this.#boxes.push({ ...area, holder });
    const inner = {
      x: area.x + PADDING,
      y: area.y + TITLE_HEIGHT,
      width: area.width - 2 * PADDING,
      height: area.height - TITLE_HEIGHT - PADDING,
    };
    if (Math.min(inner.width, inner.height) < LEAST_SIDE) return;
    // The holder's own blocks take room too, and leave it in the holder's colour.
    /** @type {Row[]} */
    const parts = [...holder.children, { bytes: holder.own_bytes }]
      .filter((part) => part.bytes > 0)
      .sort((a, b) => b.bytes - a.bytes);
    squarify(
      parts.map((part) => part.bytes),
      inner,
    ).forEach((place, i) => parts[i].children && this.#layOut(parts[i], place));
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #holderAt(x, y) {
    return this.#boxes
      .filter((box) => x >= box.x && x < box.x + box.width && y >= box.y && y < box.y + box.height)
      .at(-1)?.holder;
  }

  /** @param {Row | undefined} holder */
  #describe(holder) {
    if (!holder) return null;
    const details = facts([
      ['Retains', amount(holder)],
      ['Change', this.#compares && change(holder)],
      ['What', whatOf(holder)],
    ]);
    return [el('b', {}, holder.path || 'All'), details];
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Area & {holder: Row}} box
   */
  #draw(context, { x, y, width, height, holder }) {
    const grown = holder.grown_bytes;
    context.fillStyle = this.#compares || !holder.parent ? theme('heading') : boxColors(holder.path).fill;
    context.fillRect(x, y, width - 1, height - 1);
    if (this.#compares && grown) {
      context.globalAlpha = 0.1 + 0.5 * (Math.abs(grown) / Math.max(holder.bytes, holder.bytes - grown));
      context.fillStyle = theme(grown > 0 ? 'bad' : 'good');
      context.fillRect(x, y, width - 1, height - 1);
      context.globalAlpha = 1;
    }
    const isSelected = holder === this.selected;
    context.lineWidth = isSelected ? 2 : 1;
    context.strokeStyle = theme(isSelected ? 'text' : 'page');
    context.strokeRect(x + 0.5, y + 0.5, width - 2, height - 2);
    context.fillStyle = theme('text');
    const label = `${holder.name || 'All'}  ${bytes(holder.bytes)}${this.#compares && grown ? ` (${signed(bytes)(grown)})` : ''}`;
    if (height >= TITLE_HEIGHT - 2) fitText(context, label, x + 5, y + TITLE_HEIGHT / 2 + 1, width - 9);
  }
}
