import { ask, oneAtATime, superseding } from '../lib/api.js';
import { Surface } from '../lib/canvas.js';
import { poolColor, theme } from '../lib/colors.js';
import { button, choice, el, empty, facts, fill, notice, showError, swatch, toolbar } from '../lib/dom.js';
import { bytes, count, counted, moment, percent } from '../lib/format.js';
import { followPointer } from '../lib/pointer.js';
import { chip, poolControls } from '../lib/scope.js';
import { link } from '../lib/links.js';

const CELL_PIXELS = 8;
const CELLS = 12000;
const NUMBERS_IN_CELL = 3;
const SAMPLED =
  'The heap was sampled, so the capture cannot tell a gap from blocks that were passed over. Record without --sample for a map of it.';

/** @param {bigint} address */
const hex = (address) => `0x${address.toString(16)}`;

/** @type {View} */
export const addressMap = {
  name: 'map',
  title: 'Address map',
  async mount(page) {
    const { capture } = page.status;
    /** @type {Listed} */
    const { rows: processes } = await ask('processes', {}, page.signal);
    const [body, time] = [el('div', 'body', el('p', 'loading', 'Loading…')), el('output')];
    const at = () => Number(page.get('at') || (capture.peak_ns ?? capture.duration_ns));
    const process = page.get('process') || String(processes[0]?.id ?? '');
    const slider = el('input', { type: 'range', ariaLabel: 'Time', max: String(capture.duration_ns) });

    const nextSignal = superseding(page.signal);
    const refresh = oneAtATime(
      async () => {
        const values = {
          at: at(),
          process: processes.length > 1 ? process : '',
          pool: page.getAll('pool'),
          low: page.get('low'),
          high: page.get('high'),
        };
        const map = await ask('address_map', { ...values, cells: CELLS }, page.signal);
        // Each move of the slider makes new canvases, and the signal lets go of the old ones.
        fill(body, ...content({ ...page, signal: nextSignal() }, values, map));
      },
      (error) => showError(body, error),
    );
    /** @param {number} ns */
    const moveTo = (ns) => {
      page.set({ at: ns });
      slider.value = String(ns);
      fill(time, moment(ns));
      refresh();
    };
    slider.oninput = () => moveTo(slider.valueAsNumber);
    page.onGrowth(() => (slider.max = String(capture.duration_ns)));

    /** @type {[string, string][]} */
    const options = processes.map((row) => [String(row.id), `${row.pid} ${row.command}`]);
    const controls = toolbar(
      el('label', 'time', 'Time', slider, time),
      button('Peak', () => moveTo(capture.peak_ns ?? 0)),
      button('End', () =>
        moveTo(processes.find((row) => String(row.id) === process)?.end_ns ?? capture.duration_ns),
      ),
      ...poolControls(page, 'the heap'),
      options.length > 1 &&
        choice('Process', options, process, (id) => page.go({ process: id, low: '', high: '' })),
      chip(page, `${page.get('low')} to ${page.get('high')}`, 'low', 'high'),
    );
    fill(page.root, controls, body);
    moveTo(at());
  },
};

/**
 * @param {Page} page
 * @param {Arguments} values what the map was asked for
 * @param {{cell_bytes: number, regions: Row[], lacks_heap: boolean}} map
 */
function content(page, values, { cell_bytes: cellBytes, regions, lacks_heap: lacksHeap }) {
  if (lacksHeap && !regions.length) {
    return [
      empty(`${SAMPLED} `, link('List the sampled blocks', 'allocations', { ...values, order: 'size' })),
    ];
  }
  if (!regions.length) return [empty('No block is live here at this time.')];
  /** @param {string} key */
  const sum = (key) => regions.reduce((total, region) => total + region[key], 0);
  const used = new Set(regions.flatMap(({ cells }) => cells.filter(isPoolId)));
  const legend = el(
    'div',
    'legend',
    el('b', {}, `${bytes(sum('live_bytes'))} in ${counted(sum('blocks'), 'block')}`),
    `${percent(sum('live_bytes') / sum('extent_bytes'))} of the ${bytes(sum('extent_bytes'))} that they span`,
    ...page.status.pools
      .filter((row) => used.has(row.pool_id))
      .map((row) => el('span', {}, swatch(poolColor(row.pool_id)), row.pool)),
    el('span', 'dim', `A cell is ${bytes(cellBytes)}, and fainter the emptier it is. Click to zoom.`),
    link('List the blocks', 'allocations', { ...values, order: 'size' }),
  );
  return [
    notice(lacksHeap ? SAMPLED : null),
    legend,
    ...regions.map((region) => regionView(page, region, cellBytes, values)),
  ];
}

/**
 * @param {number} _
 * @param {number} index in a region's cells, each of which is its bytes in use, its blocks and its pool
 */
function isPoolId(_, index) {
  return index % NUMBERS_IN_CELL === 2;
}

/**
 * @param {Page} page
 * @param {Row} region
 * @param {number} cellBytes
 * @param {Arguments} values
 */
function regionView(page, region, cellBytes, values) {
  const cellCount = region.cells.length / NUMBERS_IN_CELL;
  const columns = () => Math.floor(surface.width / CELL_PIXELS);
  /** @param {number} index */
  const cellAt = (index) => region.cells.slice(index * NUMBERS_IN_CELL, (index + 1) * NUMBERS_IN_CELL);
  /** @param {number} index */
  const address = (index) => hex(BigInt(region.address) + BigInt(index) * BigInt(cellBytes));
  /** @type {(x: number, y: number) => number} */
  const indexAt = (x, y) => Math.floor(y / CELL_PIXELS) * columns() + Math.floor(x / CELL_PIXELS);

  /** @param {CanvasRenderingContext2D} context */
  const draw = (context) => {
    for (let index = 0; index < cellCount; index++) {
      const [used, , poolId] = cellAt(index);
      context.globalAlpha = used ? 0.25 + 0.75 * Math.min(used / cellBytes, 1) : 1;
      context.fillStyle = used ? poolColor(poolId) : theme('heading');
      const [x, y] = [index % columns(), Math.floor(index / columns())];
      context.fillRect(x * CELL_PIXELS, y * CELL_PIXELS, CELL_PIXELS - 1, CELL_PIXELS - 1);
    }
  };
  const surface = new Surface('region', page.signal, draw, () => {
    surface.height = Math.ceil(cellCount / columns()) * CELL_PIXELS;
    surface.element.style.height = `${surface.height}px`;
  });
  followPointer(surface.element, {
    hover: (x, y) => {
      const index = indexAt(x, y);
      if (index >= cellCount) return null;
      const [used, blocks, poolId] = cellAt(index);
      const details = facts([
        ['In use', `${bytes(used)} (${percent(used / cellBytes)})`],
        ['Blocks', count(blocks)],
        ['Mostly', page.status.pools.find((row) => row.pool_id === poolId)?.pool],
      ]);
      return [el('b', {}, address(index)), details];
    },
    click: (x, y) => {
      const index = indexAt(x, y);
      if (index >= cellCount) return;
      const [first, last] = [Math.max(index - columns(), 0), Math.min(index + columns(), cellCount)];
      if (cellBytes > 16) page.go({ low: address(first), high: address(last) });
      else link('', 'allocations', { ...values, low: address(index), high: address(index + 1) }).click();
    },
  });
  const fullness = percent(region.live_bytes / region.extent_bytes);
  const note = `${bytes(region.live_bytes)} of ${bytes(region.extent_bytes)} in use (${fullness})`;
  const title = el('p', 'buttons', el('code', {}, region.address), el('span', 'dim', note));
  return el('div', {}, title, surface.element);
}
