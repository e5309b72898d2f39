import { Axis } from '../lib/axis.js';

/**
 * What the parts of the timeline share. It sends `view` when other data is needed, `paint` when the
 * picture changed, and `selection` when the user picked something else.
 */
export class TimelineState extends EventTarget {
  /** @param {Page} page */
  constructor(page) {
    super();
    this.page = page;
    this.axis = new Axis(page.status.capture.duration_ns);
    this.search = page.get('search');
    /** The selected item, as `zone:ID` or `gpu:ID`. */
    this.selected = page.get('selected');
    this.range = parseRange(page.get('range'));
    const view = parseRange(page.get('view'));
    /** Whether the view keeps to the end of a running capture. */
    this.following = !view && page.status.capture.state === 'running';
    if (view) this.axis.show(...view);
  }

  /** @param {'view' | 'paint' | 'selection'} type */
  send(type) {
    this.dispatchEvent(new Event(type));
  }

  /** Call after the user moved the axis. */
  moved() {
    this.following = false;
    this.page.set({ view: formatRange([this.axis.from, this.axis.to]) });
    this.send('view');
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  zoomTo(start, end) {
    const margin = (end - start) * 0.04;
    this.axis.show(start - margin, end + margin);
    this.moved();
  }

  /**
   * @param {string} selected
   * @param {[number, number] | null} range
   */
  select(selected, range = null) {
    [this.selected, this.range] = [selected, range];
    this.page.set({ selected, range: range && formatRange(range) });
    this.send('selection');
    this.send('paint');
  }

  /** What to ask the server for: the view, and a margin that shows at once when the user pans. */
  window() {
    const { from, to, length, width } = this.axis;
    const [start, end] = [Math.max(Math.floor(from - length / 4), 0), Math.ceil(to + length / 4)];
    return { from: start, to: end, pixels: Math.round((width * (end - start)) / length) };
  }
}

/**
 * @param {string} text
 * @returns {[number, number] | null}
 */
function parseRange(text) {
  const match = /^(\d+)-(\d+)$/.exec(text);
  return match && [Number(match[1]), Number(match[2])];
}

/** @param {[number, number]} range */
function formatRange(range) {
  return range.map(Math.round).join('-');
}
