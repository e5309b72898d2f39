import { theme } from './colors.js';
import { el } from './dom.js';

/** A canvas that follows its element's size, the screen's density and the theme. */
export class Surface {
  #scheduled = false;
  #paint;

  /**
   * @param {string} className
   * @param {AbortSignal} signal ends its life
   * @param {(context: CanvasRenderingContext2D) => void} paint draws in CSS pixels on a clear canvas
   * @param {() => void} [onresize]
   */
  constructor(className, signal, paint, onresize = undefined) {
    this.element = el('canvas', className);
    this.width = 0;
    this.height = 0;
    this.#paint = paint;
    const observer = new ResizeObserver(() => {
      this.width = this.element.clientWidth;
      this.height = this.element.clientHeight;
      if (this.width) onresize?.();
      this.#draw();
    });
    observer.observe(this.element);
    signal.addEventListener('abort', () => observer.disconnect());
    window.addEventListener('themechange', () => this.redraw(), { signal });
  }

  redraw() {
    if (!this.#scheduled) requestAnimationFrame(() => this.#draw());
    this.#scheduled = true;
  }

  #draw() {
    this.#scheduled = false;
    const context = this.element.getContext('2d');
    if (!context || !this.width) return;
    this.element.width = Math.round(this.width * devicePixelRatio);
    this.element.height = Math.round(this.height * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${theme('font')}`;
    context.textBaseline = 'middle';
    this.#paint(context);
  }
}

/**
 * Writes as much of a text as fits in a width.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} width
 */
export function fitText(context, text, x, y, width) {
  if (width < 14) return;
  const needed = context.measureText(text).width;
  const characters = Math.floor((text.length * width) / needed) - 2;
  if (needed <= width) context.fillText(text, x, y);
  else if (characters > 0) context.fillText(`${text.slice(0, characters)}…`, x, y, width);
}

/**
 * Writes a text so that it can be read over a chart.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {string} color
 */
export function drawLabel(context, text, x, y, color) {
  context.fillStyle = theme('veil');
  context.fillRect(x, y - 7, context.measureText(text).width + 6, 14);
  context.fillStyle = color;
  context.fillText(text, x + 3, y);
}

/**
 * The least of 1, 2 and 5 times a power of ten that is not below `rough`.
 * @param {number} rough
 */
export function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/**
 * The index of the first item that passes a test which, once passed, all later items pass too.
 * @template Item
 * @param {ArrayLike<Item>} items
 * @param {(item: Item) => boolean} test
 */
export function firstWhere(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}
