import { el } from '../lib/dom.js';
import { Listing, numberHeadings } from './listing.js';

/**
 * @param {Row} source
 * @param {import('./costs.js').Costs} costs
 * @param {(line: Row) => void} onselect
 */
export function sourcePane(source, costs, onselect) {
  const origin = [source.origin === 'embedded' && 'embedded', source.stale && 'newer than the binary'];
  const title = el('th', 'code', [source.path, ...origin].filter(Boolean).join(' · '));
  const listing = new Listing('source-pane', [...costs.headings(), ...numberHeadings(['Line']), title]);
  let previous = 0;
  for (const line of source.lines) {
    if (previous && line.line > previous + 1) listing.addDivider('⋯');
    previous = line.line;
    /** @type {[string, string][]} */
    const spans = line.spans ?? [['plain', line.text ?? '']];
    const code = el('td', 'code', ...spans.map(([kind, text]) => el('span', `syntax-${kind}`, text)));
    const number = el('td', line.has_code ? 'number' : 'number faint', String(line.line));
    listing.add(line, [...costs.cells(line), number, code], () => onselect(line));
  }
  return listing;
}
