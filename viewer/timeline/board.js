// The time ruler and the scrolling list of tracks below it.
import { drawTimeTicks } from '../lib/axis.js';
import { clamp, Surface } from '../lib/canvas.js';
import { theme } from '../lib/colors.js';
import { el, facts } from '../lib/dom.js';
import { duration, moment } from '../lib/format.js';
import { followPointer } from '../lib/pointer.js';
import { drawSpans, extent, inView, mergedHit, outline, ROW_HEIGHT, spanAt } from './spans.js';

const HEADING_HEIGHT = 22;
const TRACK_GAP = 6;
const TICKS_HEIGHT = 20;

export class Board {
  /** @type {{x: number, y: number} | null} */
  #pointer = null;
  #spacer = el('div');
  #collapsed;
  /** To be revealed as soon as the board has a size. @type {Place | null} */
  #wanted = null;

  /**
   * @param {import('./state.js').TimelineState} state
   * @param {import('./tracks.js').Tracks} tracks
   */
  constructor(state, tracks) {
    this.state = state;
    this.tracks = tracks;
    this.#collapsed = new Set(state.page.get('collapsed').split(',').filter(Boolean));
    const { signal } = state.page;
    this.ruler = new Surface('ruler', signal, (context) => this.#drawRuler(context));
    this.fitRuler();
    this.surface = new Surface(
      'tracks',
      signal,
      (context) => this.#drawTracks(context),
      () => {
        state.axis.width = this.surface.width;
        this.#scrollToWanted();
        state.send('view');
      },
    );
    this.scroller = el('div', 'scroller', this.surface.element, this.#spacer);
    this.scroller.onscroll = () => state.send('view');
    this.#follow(this.surface, (x, y) => this.#trackHit(x, y), false);
    this.#follow(this.ruler, (x, y) => this.#frameHit(x, y), true);
    state.addEventListener('paint', () => {
      this.ruler.redraw();
      this.surface.redraw();
    });
  }

  /** The ruler has a row of frames once there are any. */
  fitRuler() {
    this.ruler.element.style.height = `${TICKS_HEIGHT + (this.tracks.frameSet() ? ROW_HEIGHT + 1 : 0)}px`;
  }

  /** The tracks, with their places on the canvas. */
  #rows() {
    let bottom = -this.scroller.scrollTop;
    return this.tracks.all().map((track) => {
      const [top, open] = [bottom, !this.#collapsed.has(track.key)];
      bottom += HEADING_HEIGHT + (open ? track.height + TRACK_GAP : 0);
      return { track, top, bottom, open };
    });
  }

  /** The keys of the open tracks that are on screen, or nearly. */
  visible() {
    const near = this.#rows().filter((row) => row.bottom > -200 && row.top < this.surface.height + 200);
    return new Set(near.filter((row) => row.open).map((row) => row.track.key));
  }

  /**
   * Opens a zone's track, and scrolls up or down to its row.
   * @param {Place} place
   */
  reveal(place) {
    if (this.#collapsed.delete(place.track)) this.#noteCollapsed();
    this.#wanted = place;
    if (this.surface.height) this.#scrollToWanted();
  }

  #scrollToWanted() {
    const [wanted, rows] = [this.#wanted, this.#rows()];
    const row = rows.find(({ track }) => track.key === wanted?.track);
    this.#wanted = null;
    if (!wanted || !row) return;
    this.#fitSpacer(rows);
    const y = row.top + HEADING_HEIGHT + wanted.depth * ROW_HEIGHT;
    if (y < 0 || y + ROW_HEIGHT > this.surface.height)
      this.scroller.scrollTop += Math.max(row.top, y - this.surface.height / 2);
  }

  /** @param {{bottom: number}[]} rows */
  #fitSpacer(rows) {
    const fullHeight = (rows.at(-1)?.bottom ?? 0) + this.scroller.scrollTop;
    this.#spacer.style.height = `${Math.max(fullHeight - this.surface.height, 0)}px`;
  }

  #noteCollapsed() {
    this.state.page.set({ collapsed: [...this.#collapsed].join(',') });
    this.state.send('view');
  }

  /**
   * @param {Surface} surface
   * @param {(x: number, y: number) => Hit | null} hitAt
   * @param {boolean} dragSelects
   */
  #follow(surface, hitAt, dragSelects) {
    const { state } = this;
    let selecting = false;
    surface.element.oncontextmenu = (event) => event.preventDefault();
    followPointer(surface.element, {
      hover: (x, y) => {
        const hit = hitAt(x, y);
        this.#pointer = { x, y: surface === this.surface ? y : -1 };
        surface.element.style.cursor = hit?.click ? 'pointer' : '';
        state.send('paint');
        return hit?.tooltip.length ? hit.tooltip : null;
      },
      leave: () => {
        this.#pointer = null;
        state.send('paint');
      },
      click: (x, y) => {
        const { click, extent: stretch } = hitAt(x, y) ?? {};
        click?.();
        return stretch && (() => state.zoomTo(...stretch));
      },
      drag: (press) => {
        selecting = dragSelects || press.shiftKey || press.button === 2;
        return selecting ? this.#selectFrom(press.offsetX) : this.#panFrom(press.offsetX, press.offsetY);
      },
      drop: () => selecting && state.select('', state.range),
      zoom: (x, factor) => {
        state.axis.zoom(x, factor);
        state.moved();
      },
      slide: (pixels) => {
        state.axis.pan(pixels);
        state.moved();
      },
    });
  }

  /** @param {number} startX */
  #selectFrom(startX) {
    const { state } = this;
    const start = state.axis.at(startX);
    return (/** @type {number} */ x) => {
      const end = state.axis.at(clamp(x, 0, state.axis.width));
      state.range = [Math.round(Math.min(start, end)), Math.round(Math.max(start, end))];
      state.send('paint');
    };
  }

  /**
   * @param {number} startX
   * @param {number} startY
   * @returns {(x: number, y: number) => void}
   */
  #panFrom(startX, startY) {
    const { axis } = this.state;
    const [grabbed, scrolled] = [axis.at(startX), this.scroller.scrollTop];
    return (x, y) => {
      axis.pan(axis.x(grabbed) - x);
      this.scroller.scrollTop = scrolled + startY - y;
      this.state.moved();
    };
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {Hit | null}
   */
  #trackHit(x, y) {
    const row = this.#rows().find(({ top, bottom }) => y >= top && y < bottom);
    if (!row) return null;
    if (y >= row.top + HEADING_HEIGHT) return row.track.hit(x, y - row.top - HEADING_HEIGHT);
    const click = () => {
      if (!this.#collapsed.delete(row.track.key)) this.#collapsed.add(row.track.key);
      this.#noteCollapsed();
    };
    return { tooltip: [], click };
  }

  #frames() {
    return this.tracks.lanes.frames[0]?.spans ?? [];
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {Hit | null}
   */
  #frameHit(x, y) {
    const { state } = this;
    const span = y >= TICKS_HEIGHT && spanAt(state.axis, this.#frames(), x);
    if (!span) {
      const time = moment(state.axis.at(x), state.axis.perPixel);
      return { tooltip: [el('b', {}, time), el('div', 'dim', 'Drag to select a range')] };
    }
    if (span.count > 1) return mergedHit(state, span, 'frame');
    const details = facts([
      ['Time', duration(span.end - span.start)],
      ['Starts at', moment(span.start)],
    ]);
    return {
      tooltip: [el('b', {}, `Frame ${span.id}`), details, el('div', 'dim', 'Click for its allocations')],
      click: () => state.select('', [span.start, span.end]),
      extent: [span.start, span.end],
    };
  }

  /** @param {CanvasRenderingContext2D} context */
  #drawRuler(context) {
    drawTimeTicks(context, this.state.axis, 2);
    drawSpans(context, this.state.axis, this.#frames(), TICKS_HEIGHT, {
      label: (span) => `Frame ${span.id} · ${duration(span.end - span.start)}`,
      colors: () => ({ fill: theme('frame'), text: theme('text') }),
    });
    this.#drawOverlays(context, this.ruler.height);
  }

  /** @param {CanvasRenderingContext2D} context */
  #drawTracks(context) {
    const { axis } = this.state;
    const { width, height } = this.surface;
    const rows = this.#rows();
    this.#fitSpacer(rows);

    context.fillStyle = theme('line');
    for (const frame of inView(axis, this.#frames())) {
      const wide = frame.count === 1 && frame.end - frame.start > 24 * axis.perPixel;
      if (wide) context.fillRect(Math.round(axis.x(frame.start)), 0, 1, height);
    }
    const link = this.#pointer && this.#trackHit(this.#pointer.x, this.#pointer.y)?.link;
    for (const { track, top, open } of rows.filter((row) => row.bottom > 0 && row.top < height)) {
      context.save();
      context.translate(0, top);
      drawHeading(context, track, open, width);
      context.translate(0, HEADING_HEIGHT);
      if (open) track.draw(context);
      if (open && link?.track === track.key) {
        const [left, linkWidth] = extent(axis, link);
        outline(context, left - 1, -1, linkWidth + 3, track.height + 1, theme('highlight'));
      }
      context.restore();
    }
    this.#drawOverlays(context, height);
  }

  /**
   * The selected range and the pointer's line.
   * @param {CanvasRenderingContext2D} context
   * @param {number} height
   */
  #drawOverlays(context, height) {
    const { axis, range } = this.state;
    if (range && range[1] >= axis.from) {
      const [left, width] = extent(axis, { start: range[0], end: range[1] });
      context.fillStyle = theme('selection');
      context.fillRect(left, 0, width, height);
      context.fillStyle = theme('accent');
      for (const x of [left, left + width]) context.fillRect(Math.round(x), 0, 1, height);
    }
    context.fillStyle = theme('cursor');
    if (this.#pointer) context.fillRect(Math.round(this.#pointer.x), 0, 1, height);
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Track} track
 * @param {boolean} open
 * @param {number} width
 */
function drawHeading(context, track, open, width) {
  const middle = HEADING_HEIGHT / 2;
  context.fillStyle = theme('heading');
  context.fillRect(0, 0, width, HEADING_HEIGHT - 2);
  context.fillStyle = theme('dim');
  context.fillText(open ? '▾' : '▸', 6, middle - 1);
  const { font } = context;
  context.font = `bold ${font}`;
  context.fillStyle = theme('text');
  context.fillText(track.title, 20, middle);
  const titleWidth = context.measureText(track.title).width;
  context.font = font;
  context.fillStyle = theme('dim');
  context.fillText(track.note, 30 + titleWidth, middle);
}
