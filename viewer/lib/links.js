// Links between views.
import { isReport, withArguments } from './api.js';
import { el } from './dom.js';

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
 * @param {string} text
 * @param {Row} frame with `function`, `file`, `line` and perhaps `module_id`
 * @param {Arguments} window its `from` and `to` narrow the costs
 */
export function sourceLink(text, frame, { from, to } = {}) {
  const { module_id: module, file, line } = frame;
  return link(text, 'source', { function: frame.function, module, file, line, from, to });
}
