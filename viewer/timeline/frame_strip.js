// A bar for each frame, as tall as the frame was long.
import { ask } from '../lib/api.js';
import { Axis } from '../lib/axis.js';
import { clamp, drawLabel, Surface } from '../lib/canvas.js';
import { boxColors, theme } from '../lib/colors.js';
import { el, facts, swatch } from '../lib/dom.js';
import { duration, moment } from '../lib/format.js';
import { followPointer } from '../lib/pointer.js';

const LIVE_FRAMES = 300;
const LEAST_FRAMES = 60;
const FRAME_AT_60_HZ = 1e9 / 60;
// Against the median, so that a hitch stands out at any frame rate.
const [SLOW, VERY_SLOW] = [1.5, 2.5];
// Frames far slower than the median share this part of the height, so that they flatten no others.
const OUTLIER_SHARE = 0.35;
const MARK_HEIGHT = 14;
const LISTED_PARTS = 12;

/**
 * Of the frames that share a bar, the fields from `frame` on are the longest one's.
 * @typedef {{index: number, count: number, from_ns: number, to_ns: number,
 *            frame: number, start_ns: number, duration_ns: number,
 *            parts: [name: string, color: number | null, ns: number][]}} Bar
 */

export class FrameStrip {
  /** @type {Bar[]} */
  #bars = [];
  /** Counts frames, not time. */
  #axis = new Axis(0, LEAST_FRAMES);
  #placedByUser = false;

  /**
   * @param {import('./state.js').TimelineState} state
   * @param {import('./tracks.js').Tracks} tracks
   */
  constructor(state, tracks) {
    this.state = state;
    this.tracks = tracks;
    this.surface = new Surface(
      'frame-strip',
      state.page.signal,
      (context) => this.#draw(context),
      () => {
        this.#axis.width = this.surface.width;
        state.send('view');
      },
    );
    state.addEventListener('paint', () => this.surface.redraw());
    /** @param {() => void} change */
    const move = (change) => {
      change();
      this.#placedByUser = true;
      state.send('view');
    };
    followPointer(this.surface.element, {
      hover: (x) => this.#describe(this.#barAt(x)),
      click: (x) => {
        const bar = this.#barAt(x);
        if (bar) state.zoomTo(bar.start_ns, bar.start_ns + bar.duration_ns);
      },
      drag: (press) => {
        const grabbed = this.#axis.at(press.offsetX);
        return (x) => move(() => this.#axis.pan(this.#axis.x(grabbed) - x));
      },
      zoom: (x, factor) => move(() => this.#axis.zoom(x, factor)),
      slide: (pixels) => move(() => this.#axis.pan(pixels)),
    });
  }

  /** What the bars were last loaded for. */
  #loaded = '';

  async load() {
    const set = this.tracks.frameSet();
    const axis = this.#axis;
    if (!set || !this.surface.width) return;
    axis.limit = set.count;
    const isRunning = this.state.page.status.capture.state === 'running';
    const isStill = isRunning && !this.state.following && this.#loaded;
    if (!this.#placedByUser && !isStill)
      axis.show(isRunning && this.state.following ? Math.max(set.count - LIVE_FRAMES, 0) : 0, set.count);
    const [kind, track] = this.state.page.get('bars').split(':');
    const values = {
      owners: set.id,
      from: Math.floor(axis.from),
      to: Math.ceil(axis.to),
      pixels: axis.width,
      ...(track && { [kind]: track }),
    };
    const wanted = JSON.stringify([values, set.count]);
    if (wanted === this.#loaded) return;
    this.#bars = await ask('frame_bars', values, this.state.page.signal);
    this.#loaded = wanted;
  }

  /** Lets the strip keep to the end of a running capture again. */
  follow() {
    this.#placedByUser = false;
  }

  /** Goes to the slowest frame of all, wherever the strip is. */
  async showSlowest() {
    const { state } = this;
    /** @type {Bar[]} */
    const [bar] = await ask('frame_bars', { owners: this.tracks.frameSet()?.id }, state.page.signal);
    if (!bar) return;
    const axis = this.#axis;
    const shown = this.#bars.some(({ frame }) => frame === bar.frame);
    if (!shown) {
      axis.show(0, axis.limit);
      this.#placedByUser = true;
    }
    state.select('', [bar.start_ns, bar.start_ns + bar.duration_ns]);
    state.zoomTo(bar.start_ns, bar.start_ns + bar.duration_ns);
  }

  /** @param {number} x */
  #barAt(x) {
    const index = this.#axis.at(x);
    return this.#bars.find((bar) => index >= bar.index && index < bar.index + bar.count);
  }

  /** @param {Bar | undefined} bar */
  #describe(bar) {
    if (!bar) return null;
    const details = facts([
      ['Time', `${duration(bar.duration_ns)} (${(1e9 / bar.duration_ns).toFixed(1)} a second)`],
      ['Starts at', moment(bar.start_ns)],
      ['Longest of', bar.count > 1 && `${bar.count} frames`],
    ]);
    const parts = [...bar.parts]
      .sort((a, b) => b[2] - a[2])
      .slice(0, LISTED_PARTS)
      .map(([name, color, ns]) =>
        el('div', 'spread', el('span', {}, swatch(boxColors(name, color).fill), name), duration(ns)),
      );
    const rest =
      bar.parts.length > LISTED_PARTS && el('div', 'dim', `and ${bar.parts.length - LISTED_PARTS} more`);
    return [el('b', {}, `Frame ${bar.frame}`), details, ...parts, rest, el('div', 'dim', 'Click to zoom')];
  }

  /** @param {CanvasRenderingContext2D} context */
  #draw(context) {
    const { width, height } = this.surface;
    const view = this.state.axis;
    const byTime = [...this.#bars].sort((a, b) => a.duration_ns - b.duration_ns);
    const slowest = byTime.at(-1);
    if (!slowest) return;
    const median = byTime[byTime.length >> 1].duration_ns;
    const usual = clamp(slowest.duration_ns, median * 1.5, median * 5);
    const barHeight = scale(usual, slowest.duration_ns, height - MARK_HEIGHT);
    const isDivided = Boolean(this.state.page.get('bars'));

    for (const bar of this.#bars) {
      const left = Math.round(this.#axis.x(bar.index));
      const room = Math.round(this.#axis.x(bar.index + bar.count)) - left;
      const inView = bar.to_ns > view.from && bar.from_ns < view.to;
      context.fillStyle = theme('selection');
      if (inView && view.length < view.limit) context.fillRect(left, 0, room, height);
      const slowness = bar.duration_ns / median;
      context.fillStyle = theme(
        isDivided ? 'frame' : slowness > VERY_SLOW ? 'bad' : slowness > SLOW ? 'warning' : 'good',
      );
      const [barWidth, tall] = [room > 2 ? room - 1 : room, barHeight(bar.duration_ns)];
      context.fillRect(left, height, barWidth, -tall);
      // GPU zones can take longer than the frame that submitted them.
      const whole = Math.max(
        bar.duration_ns,
        bar.parts.reduce((sum, [, , ns]) => sum + ns, 0),
      );
      let bottom = height;
      for (const [name, color, ns] of bar.parts) {
        context.fillStyle = boxColors(name, color).fill;
        context.fillRect(left, bottom, barWidth, (-tall * ns) / whole);
        bottom -= (tall * ns) / whole;
      }
    }
    const target = FRAME_AT_60_HZ < usual && FRAME_AT_60_HZ > usual / 5 ? FRAME_AT_60_HZ : median;
    const y = Math.round(height - barHeight(target));
    context.fillStyle = theme('cursor');
    context.fillRect(0, y, width, 1);
    drawLabel(context, duration(target), 2, y - 8, theme('dim'));
    this.#markSlowest(context, slowest, height - barHeight(slowest.duration_ns));
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Bar} bar
   * @param {number} top
   */
  #markSlowest(context, bar, top) {
    const x = this.#axis.x(bar.index + bar.count / 2);
    context.fillStyle = theme('bad');
    context.fill(new Path2D(`M${x} ${top - 2}l-5 -9h10z`));
    const label = `Frame ${bar.frame} · ${duration(bar.duration_ns)}`;
    const needed = context.measureText(label).width + 14;
    drawLabel(context, label, x + needed < this.surface.width ? x + 7 : x - needed, top - 7, theme('bad'));
  }
}

/**
 * Makes the function from a frame's time to its bar's height. It is in proportion up to `usual`.
 * @param {number} usual
 * @param {number} longest
 * @param {number} height
 */
function scale(usual, longest, height) {
  const above = longest > usual ? height * Math.min(1 - usual / longest, OUTLIER_SHARE) : 0;
  return (/** @type {number} */ ns) =>
    Math.max(
      1,
      ns <= usual ? ((height - above) * ns) / usual : height - (above * (longest - ns)) / (longest - usual),
    );
}
