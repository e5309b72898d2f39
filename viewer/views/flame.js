import { ask } from '../lib/api.js';
import { checkbox, el, empty, fill, load, searchBox, toolbar } from '../lib/dom.js';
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
      const graph = new FlameGraph(page, root);
      const highlight = () => {
        const value = graph.search(search.value);
        fill(matched, search.value && `${metric.format(value)} (${percent(value / root.value)}) matches`);
      };
      search.oninput = () => {
        page.set({ search: search.value });
        highlight();
      };
      highlight();
      return [graph.focusBar, graph.scroller, hint(page, tree.omitted)];
    });
    fill(page.root, toolbar(metricButtons(page), ...scopeControls(page), invert, search, matched), body);
  },
};

/**
 * @param {Page} page
 * @param {number} omitted
 */
function hint(page, omitted) {
  const { depth } = page.status.capture;
  const limit = metricOf(page).name === 'cpu' ? '' : ` Stacks hold up to ${depth} frames: --depth sets that.`;
  const narrow = omitted ? ` ${omitted} boxes are too narrow to be drawn or searched.` : '';
  return el('p', 'dim', `Click a box to zoom.${limit}${narrow}`);
}
