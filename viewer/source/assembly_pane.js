import { el, fill } from '../lib/dom.js';
import { sourceLine } from '../lib/format.js';
import { link } from '../lib/links.js';
import { scopeOf } from '../lib/scope.js';
import { Listing, numberHeadings } from './listing.js';

const SVG = 'http://www.w3.org/2000/svg';
const LANE_PIXELS = 7;
const MOST_LANES = 20;
const KEPT_IN_CALLS = ['show', 'att', 'bytes', 'relative', 'cpu', 'split', 'metric'];
const TIMINGS = { latency: 'Latency', throughput: 'Throughput', uops: 'µops' };

export class AssemblyPane extends Listing {
  #arrows = document.createElementNS(SVG, 'svg');
  #gutter;
  /** @type {Row | undefined} */
  #selected;

  /**
   * @param {Page} page
   * @param {Row} annotation
   * @param {import('./costs.js').Costs} costs
   * @param {(instruction: Row) => void} onselect
   * @param {(from: Row, to: Row) => void} onjump
   */
  constructor(page, annotation, costs, onselect, onjump) {
    /** @type {Row[]} */
    const instructions = annotation.instructions;
    const timings = Object.entries(TIMINGS).filter(([key]) => instructions.some((item) => key in item));
    const gutter = el('th');
    super('assembly-pane', [
      ...costs.headings(),
      ...numberHeadings([...timings.map(([, title]) => title), 'Address']),
      ...(page.get('bytes') ? [el('th', {}, 'Bytes')] : []),
      gutter,
      el('th', 'code', annotation.architecture),
      el('th', {}, 'Source'),
    ]);
    this.instructions = instructions;
    this.#gutter = gutter;
    gutter.style.minWidth = `${Math.min(annotation.lanes, MOST_LANES) * LANE_PIXELS + 12}px`;

    instructions.forEach((item, i) => {
      if (item.label) this.addDivider(item.label);
      const address = page.get('relative') ? `+${item.offset.toString(16)}` : item.address.toString(16);
      const moved = sourceLine(item) !== sourceLine(instructions[i - 1] ?? {});
      const cells = [
        ...costs.cells(item),
        ...timings.map(([key]) => el('td', 'number', String(item[key] ?? ''))),
        el('td', 'number dim', address),
        page.get('bytes') && el('td', 'dim', item.bytes),
        el('td'),
        codeCell(page, annotation, item, () => onjump(item, instructions[item.jump.to])),
        el('td', { className: 'dim', title: item.inlined ?? '' }, moved && sourceLine(item)),
      ];
      this.add(item, cells, () => onselect(item));
    });
    this.element.append(this.#arrows);
    const observer = new ResizeObserver(() => this.#drawJumps());
    observer.observe(this.table);
    page.signal.addEventListener('abort', () => observer.disconnect());
  }

  /**
   * Shows which instructions feed the selected one, and which use its results.
   * @param {Row | undefined} selection
   */
  showFlow(selection) {
    for (const note of this.body.querySelectorAll('.flow')) note.remove();
    this.#selected = this.instructions[selection?.index];
    /** @type {(item: Row, kind: string, text: string) => void} */
    const note = (item, kind, text) =>
      this.rows
        .get(item)
        ?.querySelector('.code')
        ?.append(el('span', `flow ${kind}`, text));
    for (const { index, register } of selection?.sources ?? []) {
      note(this.instructions[index], 'feeds', `gives ${register}`);
    }
    for (const { index, register } of selection?.users ?? []) {
      note(this.instructions[index], 'uses', `uses ${register}`);
    }
    const item = this.#selected;
    if (item?.reads.length) note(item, 'feeds', `reads ${item.reads.join(' ')}`);
    if (item?.writes.length) note(item, 'uses', `writes ${item.writes.join(' ')}`);
    this.#drawJumps();
  }

  #drawJumps() {
    const right = this.table.offsetLeft + this.#gutter.offsetLeft + this.#gutter.offsetWidth;
    /** @param {Row} item */
    const middle = (item) => {
      const row = this.rows.get(item);
      return row ? row.offsetTop + Math.floor(row.offsetHeight / 2) + 0.5 : 0;
    };
    const paths = this.instructions
      .filter((item) => item.jump)
      .map((item) => {
        const target = this.instructions[item.jump.to];
        const left = right - 11.5 - Math.min(item.jump.lane, MOST_LANES - 1) * LANE_PIXELS;
        const path = document.createElementNS(SVG, 'path');
        path.setAttribute('d', `M${right} ${middle(item)}H${left}V${middle(target)}H${right}l-4 -3m4 3l-4 3`);
        path.classList.toggle('active', item === this.#selected || target === this.#selected);
        return path;
      });
    fill(this.#arrows, ...paths);
  }
}

/**
 * @param {Page} page
 * @param {Row} annotation
 * @param {Row} item
 * @param {() => void} follow its jump
 */
function codeCell(page, annotation, item, follow) {
  const { mnemonic, decoded, target } = item;
  const operands = page.get('relative') ? (item.relative_operands ?? item.operands) : item.operands;
  const kept = Object.fromEntries(KEPT_IN_CALLS.map((name) => [name, page.get(name)]));
  const identity = target?.linked
    ? { module: annotation.module_id, address: target.address }
    : { function: target?.function };
  const callee = target && link(target.function, 'source', { ...scopeOf(page), ...kept, ...identity });
  return el(
    'td',
    'code',
    el('span', decoded ? 'syntax-keyword' : 'syntax-comment', `${mnemonic.padEnd(7)} `),
    item.jump
      ? el('a', { className: 'jump', title: 'Follow the jump', onclick: follow }, operands)
      : operands,
    callee && el('span', 'dim', operands && '  ', callee),
  );
}
