import { ask, isReport, oneAtATime } from '../lib/api.js';
import { Axis, drawTimeTicks } from '../lib/axis.js';
import { Surface } from '../lib/canvas.js';
import { poolColor, theme } from '../lib/colors.js';
import { MemoryChart, stackingOrder } from '../lib/curves.js';
import { checkbox, el, empty, facts, fill, notice, section, showError, swatch } from '../lib/dom.js';
import { amount, bytes, count, counted, duration, moment } from '../lib/format.js';
import { followPointer } from '../lib/pointer.js';
import { link, sourceLink } from '../lib/links.js';
import { POOL_COLUMN, SITE_COLUMN, siteDetail, unfreedColumns } from '../lib/sites.js';
import { wholeStack } from '../lib/stacks.js';
import { Tables } from '../lib/table.js';
import { cards } from './overview_cards.js';

const TICKS_HEIGHT = 20;

/** @type {Column[]} */
const AMOUNT_COLUMNS = [
  { title: 'Bytes', key: 'bytes', format: bytes, bar: true },
  { title: 'Blocks', key: 'blocks', format: count },
];

/** @type {View} */
export const overview = {
  name: 'overview',
  title: 'Overview',
  async mount(page) {
    const chart = new Chart(page);
    const [top, warning, bottom] = [el('div', 'cards'), el('div'), el('div', 'columns')];
    let isWanted = false;
    const refresh = async () => {
      const [data, memory, rss] = await Promise.all([
        ask('overview', tables.arguments(), page.signal),
        ...['memory', 'rss'].map((name) => ask(name, {}, page.signal)),
      ]);
      chart.update({ ...memory, rss });
      fill(top, ...cards(data));
      fill(warning, notice(data.blind_spot && `Not all was seen: ${data.blind_spot}.`));
      // An open stack is being read, and would close.
      if (isWanted || !bottom.querySelector('.detail')) fill(bottom, ...sections(tables, data));
      isWanted = false;
    };
    const start = oneAtATime(refresh, (error) => showError(top, error));
    const tables = new Tables(page, ['leaks', 'reachable', 'peak', 'problems', 'processes'], () => {
      isWanted = true;
      start();
    });
    await refresh();
    fill(page.root, top, warning, chart.element, bottom);
    page.onGrowth(start);
  },
};

class Chart {
  /** @type {import('../lib/curves.js').Memory} */
  #memory = { pools: [], heap: [] };
  #legend = el('div', 'legend');

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    this.surface = new Surface('memory-chart', page.signal, (context) => this.#draw(context));
    this.element = section('Memory over time', this.#legend, this.surface.element);
    followPointer(this.surface.element, {
      hover: (x) => this.#chart().describe(x),
      click: (x) => {
        const axis = this.#axis();
        axis.zoom(x, 0.1);
        if (!isReport) location.hash = `#timeline?view=${Math.floor(axis.from)}-${Math.ceil(axis.to)}`;
      },
    });
  }

  /** @param {import('../lib/curves.js').Memory} memory */
  update(memory) {
    const { page } = this;
    this.#memory = memory;
    const rss = checkbox('Resident (RSS)', page.get('rss') !== 'off', (on) => {
      page.set({ rss: on ? '' : 'off' });
      this.surface.redraw();
    });
    rss.className = 'rss-key';
    const omitted = page.status.pools.length - memory.pools.length;
    fill(
      this.#legend,
      ...stackingOrder(memory, page.status).map(poolKey),
      omitted > 0 && el('span', 'dim', `${counted(omitted, 'smaller pool')} not drawn`),
      el('span', 'heap-key', 'Heap, at most'),
      Boolean(memory.rss?.length) && rss,
    );
    this.surface.redraw();
  }

  #axis() {
    return Object.assign(new Axis(this.page.status.capture.duration_ns), { width: this.surface.width });
  }

  #chart() {
    const rss = this.page.get('rss') === 'off' ? [] : this.#memory.rss;
    return new MemoryChart({ ...this.#memory, rss }, this.#axis(), this.page.status);
  }

  /** @param {CanvasRenderingContext2D} context */
  #draw(context) {
    const height = this.surface.height - TICKS_HEIGHT;
    const axis = this.#axis();
    this.#chart().draw(context, height, 5);
    drawTimeTicks(context, axis, height);
    const { peak_ns: peakNs } = this.page.status.capture;
    if (!peakNs) return;
    const x = Math.min(Math.round(axis.x(peakNs)), axis.width - 1);
    context.fillStyle = theme('bad');
    context.fillRect(x, 0, 1, height);
    context.fillText('peak', x > axis.width - 40 ? x - 32 : x + 4, 7);
  }
}

/** @param {Row} pool */
function poolKey({ pool, pool_id: id, tracked }) {
  return el('span', tracked ? 'tracked' : '', swatch(poolColor(id)), pool);
}

/**
 * @param {Tables} tables
 * @param {Row} data
 */
function sections(tables, data) {
  if (!data.pools.length) {
    return [
      el('div', {}, empty('No allocation was recorded.'), problemSection(tables, data.problems)),
      residentSection(tables, data),
    ];
  }
  const pools = tables.show(
    'pools',
    [
      { ...POOL_COLUMN, wide: true },
      { title: 'Live', key: 'live_bytes', format: bytes, bar: true },
      { title: 'Blocks', key: 'live_count', format: count },
      ...unfreedColumns(data.pools),
      {
        title: 'Peak',
        key: 'peak_bytes',
        format: bytes,
        bar: true,
        cell: (row) => (row.peak_bytes === null ? 'unknown' : bytes(row.peak_bytes)),
      },
      { title: 'Allocated', key: 'total_bytes', format: bytes },
      { title: 'Allocations', key: 'total_count', format: count },
    ],
    data.pools,
    { select: isReport ? undefined : ({ pool }) => link('', 'flame', { pool, metric: 'total' }).click() },
  );
  return [
    el(
      'div',
      {},
      section('Pools', pools),
      leakSection(tables, data),
      reachableSection(tables, data.leaks),
      problemSection(tables, data.problems),
    ),
    el(
      'div',
      {},
      residentSection(tables, data),
      peakSection(tables, data),
      processSection(tables, data.processes, data.process_count),
    ),
  ];
}

/**
 * @param {Tables} tables
 * @param {Row} data
 */
function peakSection(tables, { heap, peak, peak_sites: sites }) {
  if (heap.peak_bytes === null)
    return section('The peak', empty('Unknown: the events that tell it are gone.'));
  if (!heap.peak_bytes) return section('The peak', empty('The heap was never used.'));
  const setter = sourceLink(peak.summary, peak, { metric: 'peak' });
  const near = [0.98, 1.02].map((factor) => Math.round(heap.peak_ns * factor)).join('-');
  return section(
    'The peak',
    facts([
      ['When', link(moment(heap.peak_ns), 'timeline', { view: near })],
      ['Frame', Number.isInteger(peak.frame) && String(peak.frame)],
      ['Zone', peak.zone_path],
      ['Set by', peak.function && el('span', {}, `${bytes(peak.size)} from `, setter)],
    ]),
    siteTable(tables, 'peak', [{ title: 'At the peak', key: 'bytes', format: bytes, bar: true }], sites, {
      metric: 'peak',
    }),
  );
}

/**
 * @param {Tables} tables
 * @param {string} name
 * @param {Column[]} columns those before the pool and the site
 * @param {Listed} sites
 * @param {Arguments} scope
 */
function siteTable(tables, name, columns, sites, scope = {}) {
  /** @param {Row} site */
  const detail = async (site) => siteDetail(tables.page.status, site, scope);
  return tables.show(name, [...columns, POOL_COLUMN, SITE_COLUMN], sites, { detail });
}

/**
 * @param {Tables} tables
 * @param {Row} data
 */
function leakSection(tables, { leaks, blind_spot: blindSpot }) {
  const { sites, kinds, suppressed, unknown_reason: reason } = leaks;
  const ofSeen = blindSpot ? ' in the part of the heap that was seen' : '';
  const younger = { bytes: leaks.younger_bytes, blocks: leaks.younger_blocks };
  const ended = { bytes: leaks.ended_bytes, blocks: leaks.ended_blocks };
  const isAnyLeft = leaks.reachable.count > 0 || suppressed || leaks.snapshots;
  const remarks = [
    leaks.snapshots && `From ${leaks.snapshots}.`,
    ended.blocks > 0 && `Also from processes that have ended, which left ${amount(ended)}.`,
    younger.blocks > 0 && `${amount(younger)} came later, and no scan has judged them.`,
    suppressed,
    !sites.count &&
      (isAnyLeft
        ? `Nothing ${suppressed ? 'else ' : ''}is lost${ofSeen}.`
        : `Every block${ofSeen} was freed.`),
    kinds.contained.blocks > 0 &&
      'Contained: tracked blocks inside a lost heap block, which already counts their bytes.',
    kinds.unknown.blocks > 0 && reason && `Kind unknown: ${reason}.`,
  ];
  /** @type {Column} */
  const kind = { title: 'Kind', key: 'kind', cell: (row) => el('span', `kind ${row.kind}`, row.kind) };
  return section(
    'Largest leaks',
    ...remarks.map((remark) => remark && el('p', 'dim', remark)),
    sites.count > 0 && siteTable(tables, 'leaks', [...AMOUNT_COLUMNS, kind], sites),
  );
}

/**
 * @param {Tables} tables
 * @param {Row} leaks
 */
function reachableSection(tables, { reachable }) {
  return (
    reachable.count > 0 &&
    section('Still reachable', siteTable(tables, 'reachable', AMOUNT_COLUMNS, reachable))
  );
}

/**
 * @param {Tables} tables
 * @param {Row} data
 */
function residentSection(tables, { resident, process_count: processCount }) {
  if (!resident) return null;
  const parts = resident.parts.filter((/** @type {Row} */ row) => row.bytes > 0 || row.part === 'heap');
  /** @type {Column[]} */
  const columns = [
    { title: 'Resident', key: 'bytes', format: bytes, bar: true },
    { title: 'Part', key: 'part' },
    { title: 'What it is', key: 'meaning', wide: true },
  ];
  const highest = bytes(resident.peak_rss_bytes);
  return section(
    'Resident memory, which the heap does not explain',
    facts([
      ['Measured', `${bytes(resident.rss_bytes)} at ${moment(resident.time_ns, 1e5)}`],
      ['Between measurements', highest !== bytes(resident.rss_bytes) && `up to ${highest}`],
      ['Process', processCount > 1 && `${resident.pid} ${resident.command.slice(0, 100)}`],
    ]),
    parts.length > 0 &&
      tables.show(
        'resident',
        columns,
        parts.sort((/** @type {Row} */ a, /** @type {Row} */ b) => b.bytes - a.bytes),
      ),
  );
}

/**
 * @param {Tables} tables
 * @param {Listed} problems
 */
function problemSection(tables, problems) {
  /** @type {Column[]} */
  const columns = [
    { title: 'Kind', key: 'kind' },
    { title: 'Count', key: 'count', format: count },
    { title: 'Detail', key: 'detail', wide: true },
  ];
  /** @param {Row} row */
  const detail = async (row) => [el('p', {}, row.detail), ...(row.stack ? wholeStack(row.stack) : [])];
  return section(
    'Problems',
    problems.count ? tables.show('problems', columns, problems, { detail }) : empty('None.'),
  );
}

/**
 * @param {Tables} tables
 * @param {Listed} processes
 * @param {number} all one row can stand for many that have ended, and an exec starts a new row
 */
function processSection(tables, processes, all) {
  /** @type {Column[]} */
  const columns = [
    { title: 'Peak', key: 'peak_bytes', format: bytes, bar: true },
    { title: 'Pid', key: 'pid', format: (pid) => String(pid || '') },
    { title: 'Ran for', key: 'duration_ns', format: duration },
    { title: 'Ending', key: 'ending' },
    { title: 'Command', key: 'command', wide: true },
  ];
  return section(
    all > 1 ? `${count(all)} processes` : 'Process',
    tables.show('processes', columns, processes),
  );
}
