// The timeline's tracks, and the requests that fill them.
import { ask } from '../lib/api.js';
import { boxColors, poolColor, theme } from '../lib/colors.js';
import { drawCurve, MemoryChart, sample } from '../lib/curves.js';
import { el, facts } from '../lib/dom.js';
import { bytes, count, duration, moment } from '../lib/format.js';
import { snapshotTrack } from './snapshot_track.js';
import { drawSpans, drawSuspensions, mergedHit, ROW_HEIGHT, spanAt, unpackLanes } from './spans.js';

const MEMORY_HEIGHT = 96;
const MEMORY_HEIGHT_WITHOUT_ZONES = 320;
const CURVE_HEIGHT = 44;
const PLOT_COLOR = '#3fa7a0';
const SUSPENSION_DEPTH = -1;

/**
 * @typedef {import('./state.js').TimelineState} TimelineState
 * @typedef {import('../lib/curves.js').Point} Point
 * @typedef {import('../lib/curves.js').Memory} Memory
 * @typedef {{threads: Row[], fibers: Row[], fiber_count: number, gpu: Row[], plots: Row[], frame_sets: Row[],
 *            messages: Row[], snapshots: Row[]}} Layout
 */

/** @param {Span | undefined} span */
function describeSuspension(span) {
  if (!span) return false;
  const share = `${count(span.count)} times, for ${duration(span.busy)} of ${duration(span.end - span.start)}`;
  return span.count > 1 ? share : `for ${duration(span.busy)}`;
}

export class Tracks {
  /** @type {Record<'zones' | 'gpu' | 'messages' | 'frames', Lane[]>} */
  lanes = { zones: [], gpu: [], messages: [], frames: [] };
  /** From the summary tier, which is quick but has one value for each interval. @type {Memory} */
  #intervals = { pools: [], heap: [] };
  /**
   * From single events, where the view holds few enough.
   * @type {Memory & {from: number, to: number} | null}
   */
  #exact = null;
  /** @type {Map<number, Point[]>} */
  plots = new Map();
  /** @type {Point[]} */
  #rss = [];
  /** The capture's length when the resident size was loaded: it has few points, so all are loaded at once. */
  #rssUntil = -1;
  /** For each GPU zone that was pointed at. @type {Map<number, Hit['link']>} */
  #submissions = new Map();

  /**
   * @param {TimelineState} state
   * @param {Layout} layout
   */
  constructor(state, layout) {
    this.state = state;
    this.layout = layout;
  }

  get memory() {
    const { from, to } = this.state.axis;
    return this.#exact && this.#exact.from <= from && this.#exact.to >= to ? this.#exact : this.#intervals;
  }

  frameSet() {
    const { frame_sets: sets } = this.layout;
    return sets.find((set) => String(set.id) === this.state.page.get('frames')) ?? sets.at(0);
  }

  /**
   * By how much a GPU context's times are stretched, as the user set it. All its lanes have one clock, so they are
   * stretched from the first zone of any.
   * @param {Row} lane
   */
  #drift(lane) {
    const rate = 1 + Math.max(-0.5, (Number(this.state.page.get(`drift:${lane.name}`)) || 0) / 1e6);
    const lanes = this.layout.gpu.filter((other) => other.context_id === lane.context_id);
    const origin = Math.min(...lanes.map((other) => other.first_ns));
    return {
      toView: (/** @type {number} */ time) => origin + (time - origin) * rate,
      fromView: (/** @type {number} */ time) => Math.round(origin + (time - origin) / rate),
    };
  }

  /**
   * Where a CPU or GPU zone is drawn.
   * @param {Row} zone as the server describes it
   * @returns {Place}
   */
  place(zone) {
    const lane = this.layout.gpu.find(
      (one) => one.context_id === zone.context_id && one.thread_id === zone.thread_id,
    );
    const [start, end] = [zone.start_ns, zone.start_ns + zone.duration_ns].map((time) =>
      lane ? this.#drift(lane).toView(time) : time,
    );
    const track = zone.fiber_id ? `fiber:${-zone.fiber_id}` : `thread:${zone.thread_id}`;
    return { track: lane ? `gpu:${lane.id}` : track, depth: zone.depth, start, end };
  }

  /**
   * One function for each kind of data, so that a slow one holds up no other.
   * @param {() => Set<string>} visible gives the keys of the tracks on screen
   * @returns {(() => Promise<void>)[]}
   */
  loaders(visible) {
    const { state } = this;
    /** @type {(name: string, values?: Arguments) => Promise<any>} */
    const inWindow = (name, values) => ask(name, { ...state.window(), ...values }, state.page.signal);
    /** @type {(kind: string, rows: Row[]) => Row[]} */
    const shown = (kind, rows) => {
      const keys = visible();
      return rows.filter((row) => keys.has(`${kind}:${row.id}`));
    };
    /** @param {Row[]} rows */
    const owners = (rows) => rows.map((row) => row.id).join(',');

    const loadZones = async () => {
      const tracks = [...shown('thread', this.layout.threads), ...shown('fiber', this.layout.fibers)];
      if (!tracks.length) return;
      this.lanes.zones = unpackLanes(await inWindow('zones', { owners: owners(tracks) }));
    };
    const loadGpu = async () => {
      const { from, to } = state.window();
      const answers = shown('gpu', this.layout.gpu).map(async (lane) => {
        const { toView, fromView } = this.#drift(lane);
        const values = { owners: lane.id, from: fromView(from), to: fromView(to) };
        return unpackLanes(await inWindow('gpu_zones', values), toView);
      });
      this.lanes.gpu = (await Promise.all(answers)).flat();
    };
    const loadMarks = async () => {
      const set = this.frameSet();
      if (set) this.lanes.frames = unpackLanes(await inWindow('frames', { owners: set.id }));
      if (this.layout.messages.length)
        this.lanes.messages = unpackLanes(await inWindow('messages', { owners: 0 }));
    };
    const loadMemory = async () => {
      this.#intervals = await inWindow('memory');
    };
    const loadExactMemory = async () => {
      const { from, to } = state.window();
      const memory = await inWindow('exact_memory');
      this.#exact = memory && { ...memory, from, to: Math.min(to, state.axis.limit + 1) };
    };
    const loadRss = async () => {
      if (this.#rssUntil === state.axis.limit) return;
      this.#rssUntil = state.axis.limit;
      this.#rss = await ask('rss', {}, state.page.signal);
    };
    const loadPlots = async () => {
      const plots = shown('plot', this.layout.plots);
      if (plots.length) this.plots = new Map(await inWindow('plots', { owners: owners(plots) }));
    };
    return [loadZones, loadGpu, loadMarks, loadMemory, loadPlots, loadRss, loadExactMemory];
  }

  /** @returns {Track[]} */
  all() {
    const { threads, fibers, gpu, plots, messages, snapshots } = this.layout;
    const pools = this.memory.pools.map(({ pool, pool_id: id, points }) =>
      this.#curve({ key: `pool:${id}`, title: pool, note: 'pool' }, points, poolColor(id), bytes),
    );
    const values = plots.map(({ id, name, pid }) => {
      const heading = { key: `plot:${id}`, title: name, note: `plot · process ${pid}` };
      return this.#curve(heading, this.plots.get(id) ?? [], PLOT_COLOR, count);
    });
    const resident = { key: 'rss', title: 'Resident', note: 'RSS of all processes' };
    return [
      this.#memory(),
      ...(snapshots.length ? [snapshotTrack(this.state.axis, snapshots)] : []),
      ...(messages.length ? [this.#messages()] : []),
      ...gpu.map((lane) => this.#gpu(lane)),
      ...threads.map((thread) => this.#thread(thread)),
      ...fibers.map((fiber) => this.#fiber(fiber)),
      ...this.#fibersLeftOut(),
      ...pools,
      ...(this.#rss.length ? [this.#curve(resident, this.#rss, theme('rss'), bytes)] : []),
      ...values,
    ];
  }

  /** @returns {Track} */
  #memory() {
    const { axis, page } = this.state;
    const height = this.layout.threads.length ? MEMORY_HEIGHT : MEMORY_HEIGHT_WITHOUT_ZONES;
    const chart = () => new MemoryChart(this.memory, axis, page.status);
    return {
      key: 'memory',
      title: 'Memory',
      note: this.memory === this.#exact ? 'all pools' : 'all pools, by interval',
      height,
      draw: (context) => chart().draw(context, height, Math.round(height / 50)),
      hit: (x) => ({ tooltip: chart().describe(x) }),
    };
  }

  /**
   * @param {{key: string, title: string, note: string}} heading
   * @param {Point[]} points
   * @param {string} color
   * @param {(value: number) => string} format
   * @returns {Track}
   */
  #curve(heading, points, color, format) {
    const { axis } = this.state;
    return {
      ...heading,
      height: CURVE_HEIGHT,
      draw: (context) => drawCurve(context, sample(points, axis), CURVE_HEIGHT, color, format),
      hit: (x) => {
        const here = sample(points, axis)[Math.floor(x)];
        if (!here) return null;
        const range = here.low < here.high && `${format(here.low)} to ${format(here.high)}`;
        const time = moment(axis.at(x), axis.perPixel);
        const details = facts([
          ['Value', format(here.last)],
          ['In this pixel', range],
          ['At', time],
        ]);
        return { tooltip: [el('b', {}, heading.title), details] };
      },
    };
  }

  /** @returns {Track} */
  #messages() {
    const { state } = this;
    const spans = this.lanes.messages[0]?.spans ?? [];
    // A message has no length, so its text takes the room up to the next one.
    const flags = spans.map((span, i) => {
      const room = Math.min(span.start + 240 * state.axis.perPixel, spans[i + 1]?.start ?? Infinity);
      return span.count > 1 ? span : { ...span, end: room };
    });
    return {
      key: 'messages',
      title: 'Messages',
      note: count(this.layout.messages[0].count),
      height: ROW_HEIGHT,
      draw: (context) => {
        const colors = () => ({ fill: 'transparent', text: theme('text') });
        drawSpans(context, state.axis, flags, 0, { colors, search: state.search });
        for (const span of spans.filter((item) => item.count === 1)) {
          context.fillStyle = span.color === null ? theme('accent') : boxColors('', span.color).fill;
          context.fillRect(state.axis.x(span.start) - 1, 0, 2, ROW_HEIGHT - 1);
        }
      },
      hit: (x) => {
        const span = spanAt(state.axis, flags, x);
        if (!span) return null;
        if (span.count > 1) return mergedHit(state, span, 'message');
        return { tooltip: [el('b', {}, span.name), el('div', 'dim', moment(span.start))] };
      },
    };
  }

  /** @param {Row} thread */
  #thread({ id, name, thread, pid, depth }) {
    const heading = {
      key: `thread:${id}`,
      title: name || 'Thread',
      note: `thread ${thread} · process ${pid}`,
    };
    return this.#zones(heading, 'zone', this.#lanesOf(id), depth);
  }

  /** @param {number} owner */
  #lanesOf(owner) {
    return this.lanes.zones.filter((lane) => lane.owner === owner);
  }

  /** @param {Row} fiber */
  #fiber({ id, name, shared, pid, depth }) {
    const note = `${shared ? 'fibers take turns on this track' : 'fiber'} · process ${pid}`;
    return this.#zones({ key: `fiber:${id}`, title: name, note }, 'zone', this.#lanesOf(id), depth);
  }

  /** @returns {Track[]} */
  #fibersLeftOut() {
    const more = this.layout.fiber_count - this.layout.fibers.length;
    const heading = {
      key: 'more-fibers',
      title: `${count(more)} more fibers`,
      note: 'are in SQL and the trace export',
    };
    return more ? [{ ...heading, height: 0, draw: () => {}, hit: () => null }] : [];
  }

  /** @param {Row} lane */
  #gpu({ id, name: context, thread, thread_name: name, depth }) {
    const note = `GPU · submitted by ${name || 'thread'} ${thread}`;
    const lanes = this.lanes.gpu.filter((lane) => lane.owner === id);
    return this.#zones({ key: `gpu:${id}`, title: context, note }, 'gpu', lanes, depth);
  }

  /**
   * @param {{key: string, title: string, note: string}} heading
   * @param {'zone' | 'gpu'} kind
   * @param {Lane[]} lanes
   * @param {number} deepest
   * @returns {Track}
   */
  #zones(heading, kind, lanes, deepest) {
    const { state } = this;
    const [selectedKind, selectedId] = state.selected.split(':');
    const style = {
      search: state.search,
      whole: state.searchIsWhole,
      selectedId: selectedKind === kind ? Number(selectedId) : undefined,
    };
    const height = (deepest + 1) * ROW_HEIGHT;
    const suspensions = lanes.find(({ depth }) => depth === SUSPENSION_DEPTH)?.spans ?? [];
    const owner = kind === 'gpu' ? 'GPU context' : heading.key.startsWith('fiber:') ? 'Fiber' : 'Thread';
    return {
      ...heading,
      height,
      draw: (context) => {
        for (const lane of lanes.filter(({ depth }) => depth !== SUSPENSION_DEPTH))
          drawSpans(context, state.axis, lane.spans, lane.depth * ROW_HEIGHT, style);
        drawSuspensions(context, state.axis, suspensions, height);
      },
      hit: (x, y) => {
        const lane = lanes.find(({ depth }) => depth === Math.floor(y / ROW_HEIGHT));
        const span = lane && spanAt(state.axis, lane.spans, x);
        if (!span) return null;
        if (span.count > 1) return mergedHit(state, span, 'zone');
        const details = facts([
          ['Time', duration(span.end - span.start)],
          ['Starts at', moment(span.start, state.axis.perPixel)],
          ['Suspended here', describeSuspension(spanAt(state.axis, suspensions, x))],
          [owner, heading.title],
        ]);
        return {
          tooltip: [el('b', {}, span.name), details],
          click: () => state.select(`${kind}:${span.id}`),
          extent: [span.start, span.end],
          link: kind === 'gpu' ? this.#submission(span.id) : undefined,
        };
      },
    };
  }

  /**
   * The stretch of CPU time in which a GPU zone was submitted, once the server has said.
   * @param {number} id
   */
  #submission(id) {
    if (!this.#submissions.has(id)) {
      this.#submissions.set(id, undefined);
      ask('gpu_zone', { id }, this.state.page.signal).then(
        ({ zone }) => {
          const { thread_id: thread, submit_ns: start, submit_end_ns: end } = zone;
          this.#submissions.set(id, { track: `thread:${thread}`, start, end });
          this.state.send('paint');
        },
        () => this.#submissions.delete(id),
      );
    }
    return this.#submissions.get(id);
  }
}
