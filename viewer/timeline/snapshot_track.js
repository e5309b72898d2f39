// A flag for each snapshot, which leads to its holders.
import { firstWhere, fitText } from '../lib/canvas.js';
import { theme } from '../lib/colors.js';
import { el, facts } from '../lib/dom.js';
import { amount, bytes, count, duration, moment } from '../lib/format.js';
import { link } from '../lib/links.js';
import { ROW_HEIGHT } from './spans.js';

const [RADIUS, LABEL_PIXELS] = [6, 160];

/** @param {Row} snapshot */
function describe(snapshot) {
  const taken = !snapshot.skipped;
  const details = facts([
    ['At', moment(snapshot.time_ns)],
    ['Process', `${snapshot.pid} ${snapshot.program}`],
    ['Cause', snapshot.cause],
    ['Skipped', snapshot.skipped],
    ['Heap', taken && amount(snapshot)],
    ['Lost', taken && !snapshot.unknown_reason && bytes(snapshot.lost_bytes)],
    ['Pause', taken && duration(snapshot.pause_ns)],
  ]);
  return [
    el('b', {}, `Snapshot ${snapshot.name}`),
    details,
    taken && el('div', 'dim', 'Click for its holders'),
  ];
}

/**
 * @param {import('../lib/axis.js').Axis} axis
 * @param {Row[]} snapshots in order of time
 * @returns {Track}
 */
export function snapshotTrack(axis, snapshots) {
  /** @param {number} x */
  const firstAfter = (x) => firstWhere(snapshots, (snapshot) => axis.x(snapshot.time_ns) > x);
  /** @param {number} i */
  const placeOf = (i) => (snapshots[i] ? axis.x(snapshots[i].time_ns) : Infinity);
  return {
    key: 'snapshots',
    title: 'Snapshots',
    note: count(snapshots.length),
    height: ROW_HEIGHT,
    draw: (context) => {
      const y = ROW_HEIGHT / 2;
      for (let i = firstAfter(-LABEL_PIXELS); placeOf(i) < axis.width + RADIUS; i++) {
        const x = placeOf(i);
        context.fillStyle = theme(snapshots[i].skipped ? 'zigzag' : 'highlight');
        context.fill(
          new Path2D(`M${x - RADIUS} ${y}l${RADIUS} ${-RADIUS}l${RADIUS} ${RADIUS}l${-RADIUS} ${RADIUS}z`),
        );
        context.fillStyle = theme('text');
        const room = Math.min(placeOf(i + 1) - x - 3 * RADIUS, axis.width - x - 2 * RADIUS, LABEL_PIXELS);
        fitText(context, snapshots[i].name, x + RADIUS + 3, y, room);
      }
    },
    hit: (x) => {
      const after = firstAfter(x);
      const i = placeOf(after) - x < Math.min(RADIUS, Math.abs(x - placeOf(after - 1))) ? after : after - 1;
      const snapshot = snapshots[i];
      if (!snapshot || x - placeOf(i) > RADIUS + Math.min(snapshot.name.length * 7, LABEL_PIXELS))
        return null;
      const click = () => link('', 'holders', { snapshot: snapshot.id }).click();
      return { tooltip: describe(snapshot), click: snapshot.skipped ? undefined : click };
    },
  };
}
