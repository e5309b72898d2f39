import { ask, isReport, oneAtATime } from '../lib/api.js';
import { checkbox, el, empty, fill, load, notice, searchBox, showError, toolbar } from '../lib/dom.js';
import { FlameGraph, unpack } from '../lib/flame_graph.js';
import { percent } from '../lib/format.js';
import { metricButtons, metricOf, scopeControls, scopeOf } from '../lib/scope.js';

/** @type {View} */
export const flame = {
  name: 'flame',
  title: 'Flame graph',
  mount(page) {
    const metric = metricOf(page);
    const search = searchBox('Search functions', page.get('search'));
    const matched = el('span', { className: 'dim', role: 'status' });
    const inverted = page.get('inverted');
    const invert = checkbox('Innermost first', Boolean(inverted), (on) => page.go({ inverted: on ? 1 : '' }));
    const body = load(el('div', 'body'), async () => {
      const tree = await ask('flame', { metric: metric.name, inverted, ...scopeOf(page) }, page.signal);
      const root = unpack(tree);
      if (!root.value) return [empty(metric.nothing)];
      const graph = new FlameGraph(page, root, tree);
      const sumUp = async () => {
        const text = search.value;
        const asks = text && tree.omitted > 0 && !isReport;
        const value = asks
          ? await ask('flame_matches', { metric: metric.name, search: text, ...scopeOf(page) }, page.signal)
          : graph.matchingValue();
        const share = `${tree.omitted > 0 && isReport ? 'At least ' : ''}${metric.format(value)}`;
        fill(matched, text && `${share} (${percent(value / root.value)}) matches`);
      };
      const startSum = oneAtATime(sumUp, (error) => showError(matched, error));
      const highlight = () => {
        graph.highlight(search.value);
        startSum();
      };
      search.oninput = () => {
        page.set({ search: search.value });
        highlight();
      };
      highlight();
      return [notice(tree.notice), graph.focusBar, graph.scroller, hint(page, tree)];
    });
    fill(page.root, toolbar(metricButtons(page), ...scopeControls(page), invert, search, matched), body);
  },
};

/**
 * @param {Page} page
 * @param {Row} tree
 */
function hint(page, { omitted, tracked }) {
  const remedy = isReport ? '' : ': “Only stacks through it” shows more of a box';
  const sentences = [
    'Click a box to zoom.',
    omitted > 0 && `The narrowest boxes are left out${remedy}.`,
    tracked > 0 && `${metricOf(page).format(tracked)} of the whole is tracked blocks.`,
  ];
  return el('p', 'dim', sentences.filter(Boolean).join(' '));
}
