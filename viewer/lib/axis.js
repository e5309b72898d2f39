import { clamp, roundStep } from './canvas.js';
import { theme } from './colors.js';
import { moment } from './format.js';

/** The part of a range, from 0 to `limit`, that a width of pixels shows. */
export class Axis {
  /**
   * @param {number} limit
   * @param {number} least the shortest stretch that can be zoomed to
   */
  constructor(limit, least = 100) {
    this.least = least;
    this.limit = limit;
    this.from = 0;
    this.to = Math.max(limit, least);
    this.width = 1;
  }

  get length() {
    return this.to - this.from;
  }

  get perPixel() {
    return this.length / this.width;
  }

  /** @param {number} value */
  x(value) {
    return (value - this.from) / this.perPixel;
  }

  /** @param {number} x */
  at(x) {
    return this.from + x * this.perPixel;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const length = clamp(to - from, this.least, Math.max(this.limit, this.least));
    this.from = clamp((from + to - length) / 2, 0, Math.max(this.limit - length, 0));
    this.to = this.from + length;
  }

  /**
   * @param {number} x stays where it is
   * @param {number} factor
   */
  zoom(x, factor) {
    const length = Math.max(this.length * factor, this.least);
    const from = this.at(x) - (length * x) / this.width;
    this.show(from, from + length);
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.show(this.at(pixels), this.at(this.width + pixels));
  }
}

/**
 * Marks round times along an axis.
 * @param {CanvasRenderingContext2D} context
 * @param {Axis} axis
 * @param {number} top
 */
export function drawTimeTicks(context, axis, top) {
  const step = roundStep(axis.perPixel * 110);
  context.fillStyle = theme('dim');
  for (let time = Math.ceil(axis.from / step) * step; time <= axis.to; time += step) {
    const x = Math.round(axis.x(time));
    const label = moment(time, step);
    context.fillRect(x, top, 1, 16);
    if (x + context.measureText(label).width + 4 < axis.width) context.fillText(label, x + 4, top + 10);
  }
}
