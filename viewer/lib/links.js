// Links between views. Each passes what was clicked by its identity, with the whole scope.
import { isReport, withArguments } from './api.js';
import { el } from './dom.js';
import { metricOf, scopeOf } from './scope.js';

/**
 * A link to a view. An exported report, which has few views, gets the text alone.
 * @param {string} text
 * @param {string} view
 * @param {Arguments} values
 */
export function link(text, view, values = {}) {
  return isReport ? el('span', {}, text) : el('a', { href: withArguments(`#${view}`, values) }, text);
}

/**
 * A link to one line of a function. That place also tells the function from others of its name.
 * @param {string} text
 * @param {Row} frame with `function`, `file`, `line` and perhaps `module_id`
 * @param {Arguments} scope narrows the costs
 */
export function sourceLink(text, frame, scope = {}) {
  const { module_id: module, file, line } = frame;
  const identity = { function: frame.function, module, in: file, in_line: module ? '' : line };
  return link(text, 'source', { ...scope, ...identity, file, line });
}

/**
 * A link to what holds some blocks, if there is a snapshot or one can be taken.
 * @param {Status} status
 * @param {Arguments} blocks
 */
export function holdersLink({ capture }, blocks) {
  const isKnown = capture.snapshot_count > 0 || capture.state === 'running';
  return !isReport && isKnown && link('What holds this', 'holders', blocks);
}

/**
 * The links from a function to other views of its amount.
 * @param {Page} page
 * @param {string} name
 * @param {Row} totals the answer that gave the amount
 */
export function functionLinks(page, name, totals) {
  const metric = metricOf(page).name;
  const scope = scopeOf(page);
  const through = { ...scope, through: name };
  /** @type {Record<string, Arguments>} */
  const blocks = { peak: { at: totals.peak_ns, from: '', to: '', order: 'size' }, total: {}, count: {} };
  // Samples are not blocks, and a single block has no verdict until its process ends.
  const hasBlocks = metric !== 'cpu' && !totals.from_snapshots;
  return [
    link('Source', 'source', { ...scope, metric, function: name }),
    hasBlocks && link('Allocations', 'allocations', { ...through, ...(blocks[metric] ?? { state: metric }) }),
    metric !== 'cpu' && holdersLink(page.status, through),
  ];
}
