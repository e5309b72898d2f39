import { ask } from '../lib/api.js';
import { el, empty, fill, load, notice, searchBox, section, toolbar } from '../lib/dom.js';
import { sourceLine } from '../lib/format.js';
import { metricButtons, metricOf, scopeControls, scopeOf } from '../lib/scope.js';
import { link, sourceLink } from '../lib/links.js';
import { table } from '../lib/table.js';

/** @type {Column} */
const FUNCTION_COLUMN = {
  title: 'Function',
  key: 'function',
  wide: true,
  cell: (row) => el('span', { title: row.function }, row.function, el('span', 'dim', ` ${sourceLine(row)}`)),
};

/** @type {View} */
export const functions = {
  name: 'functions',
  title: 'Functions',
  mount(page) {
    const metric = metricOf(page);
    const scope = { ...scopeOf(page), metric: metric.name };
    const search = searchBox('Search functions', page.get('search'));
    const [list, panel] = [el('div', 'body'), el('aside', 'details')];
    /** @type {(title: string, key: string) => Column} */
    const amount = (title, key) => ({ title, key, format: metric.format, bar: true });

    /** @param {Row} frame */
    const select = (frame) => {
      page.set({ function: frame.function });
      load(panel, async () => {
        const { callers, callees } = await ask('calls', { ...scope, function: frame.function }, page.signal);
        /** @type {(rows: Row[], none: string) => Child} */
        const neighbours = (rows, none) =>
          rows.length
            ? table([amount(metric.label, 'value'), FUNCTION_COLUMN], rows, { select })
            : empty(none);
        return [
          el('h1', {}, frame.function),
          el(
            'p',
            'buttons',
            sourceLink('Source', frame, scope),
            link('Flame graph', 'flame', { ...scope, through: frame.function }),
            link('Allocations', 'allocations', { ...scopeOf(page), through: frame.function }),
          ),
          section('Callers', neighbours(callers.rows, 'None was recorded.')),
          section('Callees', neighbours(callees.rows, 'None: it is the innermost function.')),
        ];
      });
    };

    const showList = () =>
      load(list, async () => {
        /** @type {{rows: Row[], count: number, notice: string | null, tracked: number}} */
        const answer = await ask('functions', { ...scope, search: search.value }, page.signal);
        const { rows, count, tracked } = answer;
        if (!rows.length) return [empty(search.value ? 'No function matches.' : metric.nothing)];
        if (!page.get('function')) select(rows[0]);
        return [
          notice(answer.notice),
          tracked > 0 && el('p', 'dim', `${metric.format(tracked)} of the whole is tracked blocks.`),
          table([amount('With callees', 'value'), amount('Own', 'self'), FUNCTION_COLUMN], rows, { select }),
          count > rows.length &&
            el('p', 'dim', `The ${rows.length} largest of ${count}. Search finds the rest.`),
        ];
      });
    search.oninput = () => {
      page.set({ search: search.value });
      showList();
    };
    fill(
      page.root,
      toolbar(metricButtons(page), ...scopeControls(page), search),
      el('div', 'split', list, panel),
    );
    if (page.get('function')) select({ function: page.get('function') });
    showList();
  },
};
