// The panel beside the timeline: the selected zone, GPU zone or range.
import { ask, superseding } from '../lib/api.js';
import { button, el, empty, facts, fill, load, notice, section } from '../lib/dom.js';
import { bytes, count, duration, moment, percent, sourceLine } from '../lib/format.js';
import { link, sourceLink } from '../lib/links.js';
import { NARROW_SITE_COLUMN, POOL_COLUMN, siteDetail } from '../lib/sites.js';
import { table, Tables } from '../lib/table.js';

/** @type {Record<string, Column>} */
const FLOWS = {
  allocated: { title: 'Allocated', key: 'allocated_bytes', format: bytes, bar: true },
  blocks: { title: 'Blocks', key: 'allocated_count', format: count },
  freed: { title: 'Freed', key: 'freed_bytes', format: bytes, bar: true },
  left: { title: 'Left live', key: 'live_bytes', format: bytes, bar: true },
};

/** @type {Column} */
const NAME = { title: 'Zone', key: 'name', wide: true };
/** @type {Column} */
const TIME = { title: 'Time', key: 'duration_ns', format: duration, bar: true };
/** @type {Column[]} */
const CHILD_COLUMNS = [
  NAME,
  { title: 'Calls', key: 'calls', format: count },
  TIME,
  { title: 'Longest', key: 'longest_ns', format: duration },
];

export class Details {
  #body = el('div');
  #nextSignal;
  #tables;
  /** Whether the zone that is being loaded was reached by a walk, and so may lie outside the view. */
  #walked = false;

  /**
   * @param {import('./state.js').TimelineState} state
   * @param {import('./tracks.js').Tracks} tracks
   * @param {import('./board.js').Board} board
   */
  constructor(state, tracks, board) {
    this.state = state;
    this.tracks = tracks;
    this.board = board;
    const close = button('✕', () => state.select(''), 'Close (Escape)');
    close.className = 'close';
    this.element = el('aside', 'details', close, this.#body);
    this.#nextSignal = superseding(state.page.signal);
    this.#tables = new Tables(state.page, ['children', 'pools', 'sites'], () => this.show());
    state.addEventListener('selection', () => this.show());
    this.show();
  }

  show() {
    const signal = this.#nextSignal();
    const { selected, range } = this.state;
    this.element.hidden = !selected && !range;
    if (selected) load(this.#body, () => this.#zone(signal));
    else if (range) fill(this.#body, ...this.#range(range, signal));
  }

  /** @param {string} selected */
  #walk(selected) {
    this.#walked = true;
    this.state.select(selected);
  }

  /** @param {Place} place */
  #reveal(place) {
    const { state } = this;
    const { from, to, length } = state.axis;
    this.board.reveal(place);
    const room = Math.max(length - (place.end - place.start), 0) / 2;
    if (this.#walked && (place.end < from || place.start > to))
      state.zoomTo(place.start - room, place.end + room, 'set');
    this.#walked = false;
  }

  /** @param {AbortSignal} signal */
  async #zone(signal) {
    const { state } = this;
    const [kind] = state.selected.split(':');
    const gpu = kind === 'gpu';
    const { zone, parents, children, submitter } = await state.askSelected(signal, this.#tables.arguments());
    const place = this.tracks.place(zone);
    const { start, end } = place;
    this.#reveal(place);
    /** @param {Row} row */
    const select = (row) => this.#walk(`${kind}:${row.id}`);
    const [from, to] = [zone.start_ns, zone.start_ns + zone.duration_ns];
    // A fiber moves between threads, and other fibers run while a zone is suspended.
    const isSwitched = Boolean(zone.fiber_id || zone.suspended_ns);
    const own = { from, to, thread: zone.fiber_id ? '' : zone.thread };
    const scope = isSwitched ? { ...own, node: `${zone.place_id}:${zone.name}`, inside: 1 } : own;
    const only = isSwitched ? { ...own, fiber: String(zone.fiber_id ?? 0) } : null;
    const ending = zone.open ? ', and never ended' : zone.cut ? ', until a zone around it ended' : '';
    const wait = start - zone.submit_ns;
    return [
      el('h1', {}, zone.name),
      facts([
        ['Time', `${duration(zone.duration_ns)}${ending}`],
        ['Running', isSwitched && duration(zone.duration_ns - zone.suspended_ns)],
        ['Suspended', isSwitched && duration(zone.suspended_ns)],
        [
          'Self time',
          !zone.open && `${duration(zone.self_ns)} (${percent(zone.self_ns / (zone.duration_ns || 1))})`,
        ],
        ['Starts at', moment(start)],
        [
          'Drift',
          end !== to && `moves it by ${duration(start - from)}, and draws it ${duration(end - start)} long`,
        ],
        ['Frame', zone.frame !== null && String(zone.frame)],
        ['GPU context', zone.context],
        ['Fiber', zone.fiber],
        [zone.fiber_id ? 'Last thread' : 'Thread', `${zone.thread_name ?? ''} ${zone.thread}`],
        ['Submitted', gpu && `${duration(Math.abs(wait))} ${wait < 0 ? 'after' : 'before'} it ran`],
        ['Submitted in', submitter && button(submitter.name, () => this.#walk(`zone:${submitter.id}`))],
        ['Text', zone.text],
        ['Value', (zone.value ?? null) !== null && String(zone.value)],
        ['Source', zone.function && sourceLink(`${zone.function} ${sourceLine(zone)}`, zone, scope)],
      ]),
      el(
        'p',
        'buttons',
        button('Zoom to zone', () => state.zoomTo(start, end)),
        gpu &&
          button('Show with its submission', () =>
            state.zoomTo(Math.min(zone.submit_ns, start), Math.max(zone.submit_end_ns, end)),
          ),
      ),
      parents.length > 0 && section('Parents', table([NAME, TIME], parents, { select })),
      children.count > 0 &&
        section('Children', this.#tables.show('children', CHILD_COLUMNS, children, { select })),
      !gpu &&
        section(
          'Allocations made inside',
          load(el('div'), () => this.#inside(scope, only, signal)),
        ),
    ];
  }

  /**
   * @param {Column[]} columns
   * @param {Listed} sites
   * @param {Arguments} scope
   */
  #siteTable(columns, sites, scope) {
    /** @param {Row} site */
    const detail = async (site) => {
      const identity = { pool_id: site.pool_id, stack_id: site.stack_id };
      const stack = await ask('site_stack', {
        ...scope,
        ...identity,
        metric: site.allocated_count ? 'total' : 'freed',
      });
      return siteDetail(this.state.page.status, { ...site, stack }, scope);
    };
    return this.#tables.show('sites', [...columns, NARROW_SITE_COLUMN], sites, { detail });
  }

  /**
   * @param {Arguments} scope
   * @param {Arguments | null} only chooses this call where `scope`, which links take, has other fibers' too
   * @param {AbortSignal} signal
   */
  async #inside(scope, only, signal) {
    const { sites, notice: gap } = await ask(
      'range',
      { ...(only ?? scope), ...this.#tables.arguments(), frees: 0 },
      signal,
    );
    if (!sites.count) return [notice(gap) || empty('None.')];
    return [
      notice(gap),
      this.#siteTable([FLOWS.allocated, FLOWS.blocks, FLOWS.left], sites, scope),
      el(
        'p',
        'buttons',
        link('List them', 'allocations', scope),
        link('Flame graph', 'flame', { ...scope, metric: 'total' }),
      ),
      el('p', 'dim', 'Left live: allocated in this call and not freed by its end.'),
      only && el('p', 'dim', 'The links also show this zone’s calls on other fibers in that time.'),
    ];
  }

  /**
   * @param {[number, number]} range
   * @param {AbortSignal} signal
   */
  #range([from, to], signal) {
    const totals = async () => {
      const {
        pools,
        sites,
        notice: gap,
      } = await ask('range', { from, to, ...this.#tables.arguments() }, signal);
      if (!pools.count) return [notice(gap) || empty('Nothing was allocated or freed in this range.')];
      const flows = Object.values(FLOWS);
      return [
        notice(gap),
        section('By pool', this.#tables.show('pools', [...flows, { ...POOL_COLUMN, wide: true }], pools)),
        section('By site', this.#siteTable(flows, sites, { from, to })),
        el('p', 'dim', 'Left live: allocated in the range and not freed by its end.'),
      ];
    };
    return [
      el('h1', {}, `${duration(to - from)} from ${moment(from)}`),
      el(
        'p',
        'buttons',
        button('Zoom to range', () => this.state.zoomTo(from, to)),
        link('Flame graph', 'flame', { metric: 'total', from, to }),
        link('Functions', 'functions', { metric: 'total', from, to }),
        link('Zones', 'zones', { from, to }),
        link('Allocations', 'allocations', { from, to }),
        link('Address map', 'map', { at: to }),
      ),
      load(el('div'), totals),
    ];
  }
}
