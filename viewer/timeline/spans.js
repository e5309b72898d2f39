// Rows of boxes: zones, GPU zones, frames and messages.
import { clamp, firstWhere, fitText } from '../lib/canvas.js';
import { boxColors, theme } from '../lib/colors.js';
import { el, facts } from '../lib/dom.js';
import { counted, duration, moment } from '../lib/format.js';

export const ROW_HEIGHT = 19;
const LEAST_WIDTH = 3;
const NUMBERS_IN_SPAN = 6;
const SUSPENDED_FADE = 0.7;

/** @typedef {import('../lib/axis.js').Axis} Axis */

/**
 * Unpacks the server's lanes, in which a span is a run of numbers.
 * @param {{labels: [string, number | null][], lanes: Row[]}} answer
 * @param {(time: number) => number} adjust
 * @returns {Lane[]}
 */
export function unpackLanes({ labels, lanes }, adjust = (time) => time) {
  return lanes.map(({ owner, depth, spans: numbers }) => {
    const spans = [];
    for (let i = 0; i < numbers.length; i += NUMBERS_IN_SPAN) {
      const [start, length, count, busy, id, label] = numbers.slice(i, i + NUMBERS_IN_SPAN);
      const [name, color] = labels[label];
      spans.push({ start: adjust(start), end: adjust(start + length), count, busy, id, name, color });
    }
    return { owner, depth, spans };
  });
}

/**
 * The left edge and width of a stretch of time, cut to what a canvas can draw.
 * @param {Axis} axis
 * @param {{start: number, end: number}} span
 */
export function extent(axis, { start, end }) {
  const left = Math.max(axis.x(start), -2 * LEAST_WIDTH);
  return [left, Math.max(Math.min(axis.x(end), axis.width + LEAST_WIDTH) - left, LEAST_WIDTH)];
}

/**
 * @param {Axis} axis
 * @param {Span[]} spans
 */
export function inView(axis, spans) {
  const first = firstWhere(spans, (span) => span.end >= axis.from);
  return spans.slice(
    first,
    firstWhere(spans, (span) => span.start > axis.to),
  );
}

/**
 * @param {Axis} axis
 * @param {Span[]} spans
 * @param {number} x
 */
export function spanAt(axis, spans, x) {
  const after = firstWhere(spans, (span) => axis.x(span.start) > x);
  return [spans[after - 1], spans[after]].find((span) => {
    if (!span) return false;
    const [left, width] = extent(axis, span);
    return x >= left - 2 && x <= left + width + 1;
  });
}

/**
 * A block of merged spans: grey, with a zigzag as its mark and the count where that fits.
 * @param {CanvasRenderingContext2D} context
 * @param {Span} span
 * @param {number} left
 * @param {number} top
 * @param {number} width
 */
function drawMerged(context, span, left, top, width) {
  const middle = top + ROW_HEIGHT / 2;
  context.fillStyle = theme('merged');
  context.fillRect(left, top, width, ROW_HEIGHT - 1);
  context.beginPath();
  for (let x = 0; x <= width; x += 3) context.lineTo(left + x, middle + (x % 2 ? 2 : -3));
  context.strokeStyle = theme('zigzag');
  context.stroke();
  if (width < 24) return;
  const label = span.count.toLocaleString('en-US');
  const needed = context.measureText(label).width + 8;
  if (needed > width) return;
  context.fillRect(left + (width - needed) / 2, top, needed, ROW_HEIGHT - 1);
  context.fillStyle = theme('text');
  context.fillText(label, left + (width - needed) / 2 + 4, middle);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Axis} axis
 * @param {Span[]} spans
 * @param {number} top
 * @param {{search?: string, whole?: boolean, selectedId?: number, label?: (span: Span) => string,
 *          colors?: (span: Span) => {fill: string, text: string}}} style
 */
export function drawSpans(context, axis, spans, top, { search = '', whole, selectedId, label, colors }) {
  const wanted = search.toLowerCase();
  for (const span of inView(axis, spans)) {
    const [left, width] = extent(axis, span);
    const name = span.name.toLowerCase();
    // A name that several zones share is followed by where each is.
    const matches =
      span.count === 1 && (whole ? name === wanted || name.startsWith(`${wanted} (`) : name.includes(wanted));
    context.globalAlpha = wanted && !matches ? 0.3 : 1;
    if (span.count > 1) {
      drawMerged(context, span, left, top, width);
      continue;
    }
    const { fill, text } = colors?.(span) ?? boxColors(span.name, span.color);
    context.fillStyle = fill;
    context.fillRect(left, top, Math.max(width - 1, 2), ROW_HEIGHT - 1);
    context.fillStyle = text;
    const textLeft = clamp(left, 0, axis.width) + 4;
    fitText(context, label?.(span) ?? span.name, textLeft, top + ROW_HEIGHT / 2, left + width - textLeft - 3);
    if (span.id === selectedId) outline(context, left, top, width, ROW_HEIGHT - 1, theme('text'));
  }
  context.globalAlpha = 1;
}

/**
 * Fades a track's zones where they did not run. Merged suspensions fade them by their share of the time.
 * @param {CanvasRenderingContext2D} context
 * @param {Axis} axis
 * @param {Span[]} spans
 * @param {number} height
 */
export function drawSuspensions(context, axis, spans, height) {
  context.fillStyle = theme('page');
  for (const { start, end, busy } of inView(axis, spans)) {
    const left = Math.max(axis.x(start), 0);
    context.globalAlpha = (SUSPENDED_FADE * busy) / (end - start);
    context.fillRect(left, 0, Math.min(axis.x(end), axis.width) - left, height);
  }
  context.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} left
 * @param {number} top
 * @param {number} width
 * @param {number} height
 * @param {string} color
 */
export function outline(context, left, top, width, height, color) {
  context.lineWidth = 2;
  context.strokeStyle = color;
  context.strokeRect(left + 1, top + 1, Math.max(width - 3, 1), height - 2);
  context.lineWidth = 1;
}

/**
 * @param {import('./state.js').TimelineState} state
 * @param {Span} span a merged block
 * @param {string} noun
 * @returns {Hit}
 */
export function mergedHit(state, span, noun) {
  return {
    tooltip: [
      el('b', {}, `${counted(span.count, noun)}, too small to draw`),
      facts([
        ['Time in them', span.busy > 0 && duration(span.busy)],
        ['Spread over', duration(span.end - span.start)],
        ['From', moment(span.start, state.axis.perPixel)],
      ]),
      el('div', 'dim', 'Double-click to zoom in'),
    ],
    extent: [span.start, span.end],
  };
}
