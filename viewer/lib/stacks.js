// Call stacks, innermost first. The server has folded each run of library frames into one step.
import { el } from './dom.js';
import { bytes, counted, percent } from './format.js';
import { sourceLink } from './links.js';

const CUT_NOTE = 'Further callers were not recorded.';

/**
 * @param {Row} step one stack frame, or a run of `frames`
 * @param {Arguments} scope for the link to its source
 * @returns {HTMLElement}
 */
function stepItem(step, scope) {
  if (step.frames) {
    return el('li', {}, el('details', {}, el('summary', 'dim', step.label), stepList(step.frames, scope)));
  }
  const name = step.function ? sourceLink(step.label, step, scope) : step.label;
  return el('li', { title: step.function ?? '' }, name, step.inlined && el('span', 'dim', ' inlined'));
}

/**
 * @param {Row[]} steps
 * @param {Arguments} scope
 */
function stepList(steps, scope) {
  return el('ul', 'stack', ...steps.map((step) => stepItem(step, scope)));
}

/**
 * One whole stack.
 * @param {Row} stack with `steps` and `cut`
 * @param {Arguments} scope
 * @returns {Child[]}
 */
export function wholeStack({ steps, cut }, scope = {}) {
  if (!steps.length) return [el('p', 'dim', 'No stack was recorded.')];
  return [stepList(steps, scope), cut && el('p', 'dim', CUT_NOTE)];
}

/**
 * What a site's stacks share, and then the callers through which its bytes came.
 * @param {Row} stack with `steps`, `paths`, `others` and their whole `value`
 * @param {Status} status
 * @param {Arguments} scope
 * @returns {Child[]}
 */
export function siteStack({ steps, paths, others, value }, status, scope) {
  /** @param {number} part */
  const share = (part) => `${percent(part / value)} (${bytes(part)})`;
  /** @param {Row} path */
  const pathItem = (path) =>
    el(
      'div',
      'path',
      el(
        'b',
        {},
        `${share(path.value)} ${path.steps.length || path.goes_on ? 'via' : 'with no further caller'}`,
      ),
      stepList(path.steps, scope),
      path.goes_on && el('p', 'dim', '… and several callers beyond'),
    );
  return [
    ...(steps.length || !paths.length ? wholeStack({ steps, cut: !status.capture.callers }, scope) : []),
    ...paths.map(pathItem),
    others.count > 0 &&
      el('div', 'path dim', `${share(others.value)} via ${counted(others.count, 'other path')}`),
  ];
}
