// Call stacks, innermost first. The server has folded each run of library frames into one step.
import { ask } from './api.js';
import { el } from './dom.js';
import { bytes, counted, percent } from './format.js';
import { sourceLink } from './links.js';

const CUT_NOTE = 'Further callers were not recorded.';

/**
 * @param {Row} step one stack frame, or a run of `frames`
 * @returns {HTMLElement}
 */
function stepItem(step) {
  if (step.frames) {
    return el('li', {}, el('details', {}, el('summary', 'dim', step.label), stepList(step.frames)));
  }
  const name = step.function ? sourceLink(step.label, step) : step.label;
  return el('li', { title: step.function ?? '' }, name, step.inlined && el('span', 'dim', ' inlined'));
}

/** @param {Row[]} steps */
function stepList(steps) {
  return el('ul', 'stack', ...steps.map(stepItem));
}

/**
 * One whole stack.
 * @param {Row} stack with `steps` and `cut`
 * @returns {Child[]}
 */
export function wholeStack({ steps, cut }) {
  if (!steps.length) return [el('p', 'dim', 'No stack was recorded.')];
  return [stepList(steps), cut && el('p', 'dim', CUT_NOTE)];
}

/**
 * What a site's stacks share, and then the callers through which its bytes came.
 * @param {Row} stack with `steps`, `paths`, `others` and their whole `value`
 * @param {Status} status
 * @returns {Child[]}
 */
export function siteStack({ steps, paths, others, value }, status) {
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
      stepList(path.steps),
      path.goes_on && el('p', 'dim', '… and several callers beyond'),
    );
  return [
    ...(steps.length || !paths.length ? wholeStack({ steps, cut: !status.capture.callers }) : []),
    ...paths.map(pathItem),
    others.count > 0 &&
      el('div', 'path dim', `${share(others.value)} via ${counted(others.count, 'other path')}`),
  ];
}

/**
 * Makes the detail of a table's rows, for sites whose stacks the server has yet to weigh.
 * @param {Status} status
 * @param {(row: Row) => Arguments} weighing a `metric` in bytes, and filters
 * @returns {(row: Row) => Promise<Child[]>}
 */
export function askedSiteStack(status, weighing) {
  return async (row) =>
    siteStack(
      await ask('site_stack', { ...weighing(row), pool_id: row.pool_id, stack_id: row.stack_id }),
      status,
    );
}
