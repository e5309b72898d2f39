// A bar for each frame, as tall as the frame was long.
import { ask } from '../lib/api.js';
import { Axis } from '../lib/axis.js';
import { clamp, Surface } from '../lib/canvas.js';
import { theme } from '../lib/colors.js';
import { el, facts } from '../lib/dom.js';
import { duration, moment } from '../lib/format.js';
import { followPointer } from '../lib/pointer.js';

const LIVE_FRAMES = 300;
const LEAST_FRAMES = 60;
const FRAME_AT_60_HZ = 1e9 / 60;
// Against the median, so that a hitch stands out at any frame rate.
const [SLOW, VERY_SLOW] = [1.5, 2.5];

/**
 * Of the frames that share a bar, `frame`, `start_ns` and `duration_ns` are the longest one's.
 * @typedef {{index: number, count: number, from_ns: number, to_ns: number,
 *            frame: number, start_ns: number, duration_ns: number}} Bar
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
    if (this.state.following) axis.show(Math.max(set.count - LIVE_FRAMES, 0), set.count);
    else if (!this.#placedByUser && this.state.page.status.capture.state !== 'running')
      axis.show(0, set.count);
    else if (!this.#loaded) axis.show(0, set.count);
    const values = {
      owners: set.id,
      from: Math.floor(axis.from),
      to: Math.ceil(axis.to),
      pixels: axis.width,
    };
    const wanted = JSON.stringify([values, set.count]);
    if (wanted === this.#loaded) return;
    this.#bars = await ask('frame_bars', values, this.state.page.signal);
    this.#loaded = wanted;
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
    return [el('b', {}, `Frame ${bar.frame}`), details, el('div', 'dim', 'Click to zoom')];
  }

  /** @param {CanvasRenderingContext2D} context */
  #draw(context) {
    const { width, height } = this.surface;
    const view = this.state.axis;
    const times = this.#bars.map((bar) => bar.duration_ns).sort((a, b) => a - b);
    if (!times.length) return;
    const median = times[times.length >> 1];
    const tallest = clamp(times[times.length - 1], median * 1.5, median * 5);
    /** @param {number} ns */
    const barHeight = (ns) => clamp((ns / tallest) * (height - 3), 1, height);

    for (const bar of this.#bars) {
      const left = Math.round(this.#axis.x(bar.index));
      const room = Math.round(this.#axis.x(bar.index + bar.count)) - left;
      const inView = bar.to_ns > view.from && bar.from_ns < view.to;
      context.fillStyle = theme('selection');
      if (inView && view.length < view.limit) context.fillRect(left, 0, room, height);
      const slowness = bar.duration_ns / median;
      context.fillStyle = theme(slowness > VERY_SLOW ? 'bad' : slowness > SLOW ? 'warning' : 'good');
      context.fillRect(left, height, room > 2 ? room - 1 : room, -barHeight(bar.duration_ns));
    }
    const target = FRAME_AT_60_HZ < tallest && FRAME_AT_60_HZ > tallest / 5 ? FRAME_AT_60_HZ : median;
    const y = Math.round(height - barHeight(target));
    const label = duration(target);
    context.fillStyle = theme('cursor');
    context.fillRect(0, y, width, 1);
    context.fillStyle = theme('veil');
    context.fillRect(2, Math.max(y - 15, 0), context.measureText(label).width + 6, 14);
    context.fillStyle = theme('dim');
    context.fillText(label, 5, Math.max(y - 8, 7));
  }
}
