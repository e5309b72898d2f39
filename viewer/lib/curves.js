// Values over time: pools, RSS and plots.
import { drawLabel, firstWhere } from './canvas.js';
import { poolColor, theme } from './colors.js';
import { el, facts, swatch } from './dom.js';
import { bytes, moment, trackedSuffix } from './format.js';

/**
 * @typedef {import('./axis.js').Axis} Axis
 * @typedef {[time: number, last: number, low: number, high: number]} Point `last` holds until the next
 * @typedef {{last: number, low: number, high: number}} Sample
 * @typedef {{pool: string, pool_id: number, points: Point[]}} PoolCurve
 * @typedef {{pools: PoolCurve[], heap: Point[], rss?: Point[]}} Memory
 */

/**
 * A curve's values in each pixel of an axis; null before its first point.
 * @param {Point[]} points
 * @param {Axis} axis
 */
export function sample(points, axis) {
  let next = firstWhere(points, ([time]) => time >= axis.from);
  let last = next ? points[next - 1][1] : null;
  return Array.from({ length: axis.width }, (_, x) => {
    let [low, high] = [last ?? Infinity, last ?? -Infinity];
    for (; next < points.length && points[next][0] <= axis.at(x + 1); next++) {
      last = points[next][1];
      low = Math.min(low, points[next][2]);
      high = Math.max(high, points[next][3]);
    }
    return last === null ? null : { last, low, high };
  });
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {(number | undefined)[]} values one for each pixel
 * @param {(value: number) => number} y
 * @param {string} color
 */
function drawLine(context, values, y, color) {
  context.beginPath();
  values.forEach((value, x) => value !== undefined && context.lineTo(x + 0.5, y(value)));
  context.strokeStyle = color;
  context.lineJoin = 'round';
  context.stroke();
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} y
 */
function drawScale(context, text, y) {
  drawLabel(context, text, 2, y, theme('dim'));
}

/**
 * Draws one curve, scaled to the values in view.
 * @param {CanvasRenderingContext2D} context
 * @param {(Sample | null)[]} samples
 * @param {number} height
 * @param {string} color
 * @param {(value: number) => string} format
 */
export function drawCurve(context, samples, height, color, format) {
  const known = samples.flatMap((item) => item ?? []);
  if (!known.length) return;
  const low = Math.min(...known.map((item) => item.low));
  const high = Math.max(...known.map((item) => item.high));
  /** @param {number} value */
  const y = (value) => (high > low ? 3 + ((high - value) / (high - low)) * (height - 8) : height / 2);
  context.fillStyle = color;
  context.globalAlpha = 0.22;
  samples.forEach((item, x) => item && context.fillRect(x, y(item.low), 1, height - y(item.low)));
  context.globalAlpha = 1;
  samples.forEach((item, x) => {
    if (item) context.fillRect(x, y(item.high) - 0.75, 1, y(item.low) - y(item.high) + 1.5);
  });
  const alike = high > low && format(high) === format(low);
  drawScale(context, alike ? `+${format(high - low)}` : format(high), 8);
  if (high > low) drawScale(context, format(low), height - 9);
}

/**
 * The pools of the program's own allocators come last, because they add nothing to the heap.
 * @param {Memory} memory
 * @param {Status} status
 */
export function stackingOrder(memory, status) {
  const tracked = new Set(status.pools.filter((row) => row.tracked === 'all').map((row) => row.pool_id));
  const suffixes = new Map(status.pools.map((row) => [row.pool_id, trackedSuffix(row)]));
  const pools = memory.pools.map((pool) => ({
    ...pool,
    pool: `${pool.pool}${suffixes.get(pool.pool_id) ?? ''}`,
    tracked: tracked.has(pool.pool_id),
  }));
  return pools.sort((a, b) => Number(a.tracked) - Number(b.tracked));
}

/** The pools stacked on each other, under the heap's highest value and the resident size. */
export class MemoryChart {
  /**
   * @param {Memory} memory
   * @param {Axis} axis
   * @param {Status} status
   */
  constructor(memory, axis, status) {
    this.axis = axis;
    this.pools = stackingOrder(memory, status).map((pool) => ({
      ...pool,
      samples: sample(pool.points, axis),
    }));
    this.heap = sample(memory.heap, axis);
    this.rss = sample(memory.rss ?? [], axis);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} height
   * @param {number} gridLines
   */
  draw(context, height, gridLines) {
    const stacked = this.heap.map((_, x) =>
      this.pools.reduce((sum, p) => sum + (p.samples[x]?.last ?? 0), 0),
    );
    const lines = [this.heap, this.rss].map((samples) => samples.map((item) => item?.high));
    const most = Math.max(1, ...stacked, ...lines.flat().map((value) => value ?? 0));
    /** @param {number} value */
    const y = (value) => height - (value / most) * (height - 9);

    const step = 2 ** Math.ceil(Math.log2(most / (gridLines + 1)));
    const levels = Array.from({ length: Math.floor(most / step) }, (_, i) => (i + 1) * step);
    context.fillStyle = theme('line');
    for (const level of levels) context.fillRect(0, Math.round(y(level)), this.axis.width, 1);

    for (const { pool_id: id, samples, tracked } of [...this.pools].reverse()) {
      context.beginPath();
      stacked.forEach((top, x) =>
        context.rect(x, y(top), 1, y(top - (samples[x]?.last ?? 0)) - y(top) + 0.5),
      );
      context.fillStyle = poolColor(id);
      context.globalAlpha = tracked ? 0.45 : 1;
      context.fill();
      samples.forEach((item, x) => (stacked[x] -= item?.last ?? 0));
    }
    context.globalAlpha = 1;
    drawLine(context, lines[0], y, theme('heap'));
    context.setLineDash([5, 3]);
    drawLine(context, lines[1], y, theme('rss'));
    context.setLineDash([]);
    for (const level of levels) drawScale(context, bytes(level), y(level));
  }

  /** @param {number} x */
  describe(x) {
    const column = Math.floor(x);
    const [heap, rss] = [this.heap[column], this.rss[column]];
    const pools = this.pools.map(({ pool, pool_id: id, samples }) =>
      el('div', 'spread', el('span', {}, swatch(poolColor(id)), pool), bytes(samples[column]?.last ?? 0)),
    );
    return [
      el('b', {}, moment(this.axis.at(x), this.axis.perPixel)),
      ...pools.reverse(),
      facts([
        ['Heap, at most', heap && bytes(heap.high)],
        ['Resident', rss && bytes(rss.high)],
      ]),
    ];
  }
}
