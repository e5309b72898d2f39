import { ask, isReport, oneAtATime } from '../lib/api.js';
import { Axis, drawTimeTicks } from '../lib/axis.js';
import { Surface } from '../lib/canvas.js';
import { poolColor, theme } from '../lib/colors.js';
import { MemoryChart, stackingOrder } from '../lib/curves.js';
import { checkbox, el, empty, facts, fill, section, showError, swatch } from '../lib/dom.js';
import { bytes, count, counted, duration, moment, place } from '../lib/format.js';
import { followPointer } from '../lib/pointer.js';
import { link, poolColumn, siteTable, sourceLink, stackDetail } from '../lib/sites.js';
import { table } from '../lib/table.js';

const TICKS_HEIGHT = 20;

/** @type {View} */
export const overview = {
  name: 'overview',
  title: 'Overview',
  async mount(page) {
    const chart = new Chart(page);
    const [top, bottom] = [el('div', 'cards'), el('div', 'columns')];
    const refresh = async () => {
      const [data, memory, rss] = await Promise.all(
        ['overview', 'memory', 'rss'].map((n) => ask(n, {}, page.signal)),
      );
      chart.update({ ...memory, rss });
      fill(top, ...cards(page.status, data));
      // An open stack is being read, and would close.
      if (!bottom.querySelector('.detail')) fill(bottom, ...sections(page.status, data));
    };
    await refresh();
    fill(page.root, top, chart.element, bottom);
    page.onGrowth(oneAtATime(refresh, (error) => showError(top, error)));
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
  const note = tracked > 0 && el('span', 'dim', ' (own allocator)');
  return el('span', tracked ? 'tracked' : '', swatch(poolColor(id)), pool, note);
}

/**
 * @param {string} title
 * @param {string} value
 * @param {string} note
 */
function card(title, value, note, className = '') {
  return el(
    'div',
    `card ${className}`,
    el('span', 'dim', title),
    el('b', {}, value),
    el('span', 'dim', note),
  );
}

/**
 * @param {Status} status
 * @param {Row} data
 */
function cards({ capture }, { totals, leaks: { kinds } }) {
  /** @type {(rows: Row[], key: string) => number} */
  const sum = (rows, key) => rows.reduce((total, row) => total + row[key], 0);
  /** @param {string[]} names */
  const ofKinds = (...names) => kinds.filter((/** @type {Row} */ row) => names.includes(row.kind));
  const [lost, unknown] = [ofKinds('lost', 'indirect'), ofKinds('unknown')];
  const running = capture.state === 'running';
  const unjudged = unknown.length > 0 && `${bytes(sum(unknown, 'bytes'))} not scanned`;
  const unseen = !totals.total_count && 'nothing was recorded';
  const lostNote = [lost.length > 0 && counted(sum(lost, 'blocks'), 'block'), unjudged, unseen].filter(
    Boolean,
  );
  return [
    card('Peak heap', bytes(capture.peak_bytes), capture.peak_ns ? `at ${moment(capture.peak_ns, 1e5)}` : ''),
    card(running ? 'Live now' : 'Never freed', bytes(totals.live_bytes), counted(totals.live_count, 'block')),
    card(
      'Lost',
      !lost.length && (unjudged || unseen) ? 'unknown' : bytes(sum(lost, 'bytes')),
      lostNote.join(', ') || 'no leaks',
      lost.length ? 'bad' : '',
    ),
    card('Allocated', bytes(totals.total_bytes), counted(totals.total_count, 'allocation')),
    card('Problems', count(totals.problem_count), '', totals.problem_count ? 'warning' : ''),
  ];
}

/**
 * @param {Status} status
 * @param {Row} data
 */
function sections(status, data) {
  if (!status.pools.length) return [empty('No allocation was recorded.'), problemSection(data.problems)];
  const pools = table(
    [
      { ...poolColumn(status), wide: true },
      { title: 'Live', key: 'live_bytes', format: bytes, bar: true },
      { title: 'Blocks', key: 'live_count', format: count },
      { title: 'Peak', key: 'peak_bytes', format: bytes, bar: true },
      { title: 'Allocated', key: 'total_bytes', format: bytes },
      { title: 'Allocations', key: 'total_count', format: count },
    ],
    status.pools,
    { select: isReport ? undefined : ({ pool }) => link('', 'flame', { pool, metric: 'total' }).click() },
  );
  return [
    el('div', {}, section('Pools', pools), leakSection(status, data), problemSection(data.problems)),
    el('div', {}, peakSection(status, data), processSection(data.processes)),
  ];
}

/**
 * @param {Status} status
 * @param {Row} data
 */
function peakSection(status, { peak, peak_sites: sites }) {
  if (!peak) return section('The peak', empty('The heap was never used.'));
  const setter = sourceLink(`${peak.function} ${place(peak)}`, peak);
  const near = [0.98, 1.02].map((factor) => Math.round(peak.peak_ns * factor)).join('-');
  return section(
    'The peak',
    facts([
      ['When', link(moment(peak.peak_ns), 'timeline', { view: near })],
      ['Frame', peak.frame !== null && String(peak.frame)],
      ['Zone', peak.zone_path],
      ['Set by', peak.function && el('span', {}, `${bytes(peak.size)} from `, setter)],
    ]),
    siteTable(status, [{ title: 'At the peak', key: 'bytes', format: bytes, bar: true }], sites),
  );
}

/**
 * @param {Status} status
 * @param {Row} data
 */
function leakSection(status, { leaks: { sites: leaks, unknown_reason: reason } }) {
  if (!leaks.length) return section('Largest leaks', empty('Every block was freed.'));
  const unjudged = leaks.some((/** @type {Row} */ row) => row.kind === 'unknown') && reason;
  const onlyReachable = leaks.every((/** @type {Row} */ row) => row.kind === 'reachable');
  /** @type {Column[]} */
  const columns = [
    { title: 'Bytes', key: 'bytes', format: bytes, bar: true },
    { title: 'Blocks', key: 'blocks', format: count },
    { title: 'Kind', key: 'kind', cell: (row) => el('span', `kind ${row.kind}`, row.kind) },
  ];
  return section(
    'Largest leaks',
    onlyReachable && el('p', 'dim', 'Nothing is lost. These blocks were still reachable at the end.'),
    unjudged && el('p', 'dim', `Kind unknown: ${reason}.`),
    siteTable(status, columns, leaks),
  );
}

/** @param {Row[]} problems */
function problemSection(problems) {
  /** @type {Column[]} */
  const columns = [
    { title: 'Kind', key: 'kind' },
    { title: 'Count', key: 'count', format: count },
    { title: 'Detail', key: 'detail', wide: true },
  ];
  /** @param {Row} row */
  const detail = async (row) => [el('p', {}, row.detail), ...(row.callstack ? await stackDetail(row) : [])];
  return section('Problems', problems.length ? table(columns, problems, { detail }) : empty('None.'));
}

/** @param {Row[]} processes */
function processSection(processes) {
  /** @type {Column[]} */
  const columns = [
    { title: 'Peak', key: 'peak_bytes', format: bytes, bar: true },
    { title: 'Pid', key: 'pid', format: String },
    { title: 'Ran for', key: 'duration_ns', format: duration },
    { title: 'Ended', key: 'ending' },
    { title: 'Command', key: 'command', wide: true },
  ];
  const all = processes[0]?.process_count ?? 0;
  const title = all > processes.length ? `Largest of ${count(all)} processes` : 'Processes';
  return section(title, table(columns, processes));
}
