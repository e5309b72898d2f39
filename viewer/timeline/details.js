// The panel beside the timeline: the selected zone, GPU zone or range.
import { ask, superseding } from '../lib/api.js';
import { button, el, empty, facts, fill, load, notice, section } from '../lib/dom.js';
import { bytes, count, counted, duration, moment, percent, sourceLine } from '../lib/format.js';
import { link, sourceLink } from '../lib/links.js';
import { narrowSiteTable, POOL_COLUMN } from '../lib/sites.js';
import { askedSiteStack } from '../lib/stacks.js';
import { table } from '../lib/table.js';

/** @typedef {import('./state.js').TimelineState} TimelineState */

/** @type {Column[]} */
const FLOW_COLUMNS = [
  { title: 'Allocated', key: 'allocated_bytes', format: bytes, bar: true },
  { title: 'Blocks', key: 'allocated_count', format: count },
  { title: 'Freed', key: 'freed_bytes', format: bytes, bar: true },
  { title: 'Left live', key: 'live_bytes', format: bytes, bar: true },
];

/** @param {TimelineState} state */
export function detailsPanel(state) {
  const body = el('div');
  const close = button('✕', () => state.select(''), 'Close (Escape)');
  close.className = 'close';
  const panel = el('aside', 'details', close, body);
  const nextSignal = superseding(state.page.signal);
  const show = () => {
    const signal = nextSignal();
    const [kind, id] = state.selected.split(':');
    const { range } = state;
    panel.hidden = !id && !range;
    if (id) load(body, () => zoneDetails(state, kind, id, signal));
    else if (range) fill(body, ...rangeDetails(state, range, signal));
  };
  state.addEventListener('selection', show);
  show();
  return panel;
}

/**
 * @param {TimelineState} state
 * @param {string} kind
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function zoneDetails(state, kind, id, signal) {
  const gpu = kind === 'gpu';
  const { zone, parents, children, submitter } = await ask(gpu ? 'gpu_zone' : 'zone', { id }, signal);
  const [from, to] = [zone.start_ns, zone.start_ns + zone.duration_ns];
  /** @param {Row} row */
  const select = (row) => state.select(`${kind}:${row.id}`);
  /** @type {Column} */
  const name = { title: 'Zone', key: 'name', wide: true };
  /** @type {Column} */
  const time = { title: 'Time', key: 'duration_ns', format: duration, bar: true };
  const calls = { title: 'Calls', key: 'calls', format: count };
  const inside = async () => {
    const { sites, notice: gap } = await ask('range', { from, to, thread: zone.thread, frees: 0 }, signal);
    if (!sites.length) return [notice(gap) || empty('None.')];
    const columns = [FLOW_COLUMNS[0], FLOW_COLUMNS[1], FLOW_COLUMNS[3]];
    const list = link('List them', 'allocations', { from, to, thread: zone.thread });
    const stack = askedSiteStack(state.page.status, () => ({
      metric: 'total',
      from,
      to,
      thread: zone.thread,
    }));
    return [notice(gap), narrowSiteTable(columns, sites, stack), el('p', {}, list)];
  };
  return [
    el('h1', {}, zone.name),
    facts([
      ['Time', `${duration(zone.duration_ns)}${zone.open ? ', and never ended' : ''}`],
      [
        'Self time',
        !zone.open && `${duration(zone.self_ns)} (${percent(zone.self_ns / (zone.duration_ns || 1))})`,
      ],
      ['Starts at', moment(from)],
      ['Frame', zone.frame !== null && String(zone.frame)],
      ['GPU context', zone.context],
      ['Thread', `${zone.thread_name ?? ''} ${zone.thread}`],
      ['Submitted', gpu && `${duration(from - zone.submit_ns)} before it ran`],
      ['Submitted in', submitter && button(submitter.name, () => state.select(`zone:${submitter.id}`))],
      ['Text', zone.text],
      ['Value', (zone.value ?? null) !== null && String(zone.value)],
      ['Source', zone.function && sourceLink(`${zone.function} ${sourceLine(zone)}`, zone)],
    ]),
    el(
      'p',
      'buttons',
      button('Zoom to zone', () => state.zoomTo(from, to)),
      gpu && button('Show with its submission', () => state.zoomTo(Math.min(zone.submit_ns, from), to)),
    ),
    parents.length > 0 && section('Parents', table([name, time], parents, { select })),
    children.length > 0 && section('Children', table([name, calls, time], children, { select })),
    !gpu && section('Allocations made inside', load(el('div'), inside)),
  ];
}

/**
 * @param {TimelineState} state
 * @param {[number, number]} range
 * @param {AbortSignal} signal
 */
function rangeDetails(state, [from, to], signal) {
  const { status } = state.page;
  const totals = async () => {
    const { pools, sites, site_count: siteCount, notice: gap } = await ask('range', { from, to }, signal);
    if (!pools.length) return [notice(gap) || empty('Nothing was allocated or freed in this range.')];
    const stack = askedSiteStack(status, (row) => ({
      metric: row.allocated_count ? 'total' : 'freed',
      from,
      to,
    }));
    const cut = siteCount > sites.length;
    return [
      notice(gap),
      section('By pool', table([...FLOW_COLUMNS, { ...POOL_COLUMN, wide: true }], pools)),
      section('By site', narrowSiteTable(FLOW_COLUMNS, sites, stack)),
      cut && el('p', 'dim', `The ${sites.length} largest of ${counted(siteCount, 'site')}.`),
      el('p', 'dim', 'Left live: allocated in the range and not freed by its end.'),
    ];
  };
  return [
    el('h1', {}, `${duration(to - from)} from ${moment(from)}`),
    el(
      'p',
      'buttons',
      button('Zoom to range', () => state.zoomTo(from, to)),
      link('Flame graph', 'flame', { metric: 'total', from, to }),
      link('Functions', 'functions', { metric: 'total', from, to }),
      link('Zones', 'zones', { from, to }),
      link('Allocations', 'allocations', { from, to }),
      link('Address map', 'map', { at: to }),
    ),
    load(el('div'), totals),
  ];
}
