import { ask } from '../lib/api.js';
import { Axis } from '../lib/axis.js';

// Moves that follow each other more quickly are one step for Back.
const GESTURE_PAUSE_MS = 600;

/**
 * What the parts of the timeline share. It sends `view` when other data is needed, `paint` when the
 * picture changed, and `selection` when the user picked something else.
 */
export class TimelineState extends EventTarget {
  #movedAt = -Infinity;

  /** @param {Page} page */
  constructor(page) {
    super();
    this.page = page;
    this.axis = new Axis(page.status.capture.duration_ns);
    this.search = page.get('search');
    /** Whether the search means a whole name, and not every name that holds it. */
    this.searchIsWhole = false;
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
    const goesOn = performance.now() - this.#movedAt < GESTURE_PAUSE_MS;
    this.#movedAt = performance.now();
    this.#noteView(goesOn ? 'set' : 'step');
  }

  /**
   * @param {number} start
   * @param {number} end
   * @param {'set' | 'step'} how whether Back undoes it
   */
  zoomTo(start, end, how = 'step') {
    const margin = (end - start) * 0.04;
    this.axis.show(start - margin, end + margin);
    this.#movedAt = -Infinity;
    this.#noteView(how);
  }

  /** @param {'set' | 'step'} how */
  #noteView(how) {
    this.following = false;
    this.page[how]({ view: formatRange([this.axis.from, this.axis.to]) });
    this.send('view');
  }

  /**
   * @param {string} selected
   * @param {[number, number] | null} range
   * @param {'set' | 'step'} how
   */
  select(selected, range = null, how = 'step') {
    [this.selected, this.range] = [selected, range];
    this.page[how]({ selected, range: range && formatRange(range) });
    this.send('selection');
    this.send('paint');
  }

  /**
   * The selected zone with its relatives.
   * @param {AbortSignal} signal
   * @param {Arguments} values
   */
  askSelected(signal, values = {}) {
    const [kind, id] = this.selected.split(':');
    return ask(kind === 'gpu' ? 'gpu_zone' : 'zone', { ...values, id }, signal);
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
