// The main figures at the top of the overview. Each is the heap's, with that of tracked blocks under it.
import { el } from '../lib/dom.js';
import { bytes, count, counted, moment } from '../lib/format.js';

/**
 * @param {string} title
 * @param {string} value
 * @param {(string | false)[]} notes
 */
function card(title, value, notes, className = '') {
  const lines = notes.map((note) => note && el('span', 'dim', note));
  return el('div', `card ${className}`, el('span', 'dim', title), el('b', {}, value), ...lines);
}

/** @param {Row} data the answer to `overview` */
function lostCard({ heap, leaks: { kinds, snapshots }, blind_spot: blindSpot }) {
  /** @type {(key: string, ...names: string[]) => number} */
  const sum = (key, ...names) => names.reduce((total, name) => total + kinds[name][key], 0);
  const lostBlocks = sum('blocks', 'lost', 'indirect');
  const doubts = [
    sum('blocks', 'unknown') > 0 && `${bytes(sum('bytes', 'unknown'))} of unknown kind`,
    blindSpot ? 'not all memory was seen' : !heap.total_count && 'nothing was recorded',
  ].filter(Boolean);
  const title = snapshots ? 'Lost, by the last snapshot' : 'Lost';
  if (!lostBlocks)
    return card(title, doubts.length ? 'unknown' : bytes(0), doubts.length ? doubts : ['no leaks']);
  const notes = [
    counted(lostBlocks, 'block'),
    sum('blocks', 'indirect') > 0 && `${bytes(sum('bytes', 'indirect'))} of it indirectly`,
    ...doubts,
  ];
  return card(title, bytes(sum('bytes', 'lost', 'indirect')), notes, 'bad');
}

/** @param {Row} data the answer to `overview` */
export function cards(data) {
  const { heap, tracked, resident, problem_count: problems } = data;
  /** @type {(title: string, name: string, noun: string) => HTMLElement} */
  const amountCard = (title, name, noun) =>
    card(title, bytes(heap[`${name}_bytes`]), [
      counted(heap[`${name}_count`], noun),
      tracked[`${name}_count`] > 0 &&
        `tracked: ${bytes(tracked[`${name}_bytes`])} in ${counted(tracked[`${name}_count`], 'block')}`,
    ]);
  const unfreedDiffers = [heap, tracked].some((part) => part.unfreed_count !== part.live_count);
  return [
    card('Peak heap', heap.peak_bytes === null ? 'unknown' : bytes(heap.peak_bytes), [
      heap.peak_ns > 0 && `at ${moment(heap.peak_ns, 1e5)}`,
    ]),
    resident &&
      card(
        'Resident (RSS)',
        bytes(resident.peak_rss_bytes),
        ['at its highest'],
        data.blind_spot ? 'warning' : '',
      ),
    amountCard('Live', 'live', 'block'),
    unfreedDiffers && amountCard('Unfreed by all processes', 'unfreed', 'block'),
    lostCard(data),
    amountCard('Allocated', 'total', 'allocation'),
    card('Problems', count(problems), [], problems ? 'warning' : ''),
  ];
}
