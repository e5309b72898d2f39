import { ask } from '../lib/api.js';
import { split } from '../lib/divider.js';
import { el, empty, fill, load, notice, searchBox, section, toolbar } from '../lib/dom.js';
import { sourceLine } from '../lib/format.js';
import { functionLinks, link } from '../lib/links.js';
import { metricButtons, metricOf, scopeControls, scopeOf } from '../lib/scope.js';
import { Tables } from '../lib/table.js';

/**
 * @param {string} none what the row without a function stands for
 * @returns {Column}
 */
function functionColumn(none = '') {
  /** @param {Row} row */
  const cell = (row) =>
    row.function === null
      ? el('span', 'dim', none)
      : el('span', { title: row.function }, row.function, el('span', 'dim', ` ${sourceLine(row)}`));
  return { title: 'Function', key: 'function', wide: true, cell };
}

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

    /** @param {Row} row */
    const select = (row) => {
      if (row.function === null) return;
      page.step({ function: row.function });
      showCalls();
    };

    /** @type {(name: string, listed: Listed, none: string) => Child} */
    const neighbours = (name, listed, none) => {
      const recurs = listed.rows.some((row) => row.recursive > 0);
      const recursion = recurs ? [{ title: 'In recursion', key: 'recursive', format: metric.format }] : [];
      const columns = [amount(metric.label, 'value'), ...recursion, functionColumn(none)];
      return callTables.show(name, columns, listed, { select });
    };
    const showCalls = () =>
      load(panel, async () => {
        const name = page.get('function');
        const calls = await ask(
          'calls',
          { ...scope, ...callTables.arguments(), function: name },
          page.signal,
        );
        const { callers, callees } = calls;
        if (!callers.count) return [el('h1', {}, name), empty('It has none of this amount.')];
        const isStandIn = /^\[.*\]$/.test(name);
        const links = [
          link('Flame graph', 'flame', { ...scope, through: name }),
          ...functionLinks(page, name, calls),
        ];
        return [
          el('h1', {}, name),
          el(
            'p',
            'buttons',
            el('b', 'total', `${metric.label}: ${metric.format(callers.value)}`),
            ...(isStandIn ? [] : links),
          ),
          section('Callers', neighbours('callers', callers, 'none: the stack begins here')),
          section('Callees', neighbours('callees', callees, 'none: its own')),
          callers.rows.some((/** @type {Row} */ row) => row.recursive > 0) &&
            el(
              'p',
              'dim',
              'In recursion: stacks that the first column already counts, where they enter and leave the function.',
            ),
        ];
      });
    const callTables = new Tables(page, ['callers', 'callees'], showCalls);

    const showList = () =>
      load(list, async () => {
        const answer = await ask(
          'functions',
          { ...scope, ...listTables.arguments(), search: search.value },
          page.signal,
        );
        if (!answer.count) return [empty(search.value ? 'No function matches.' : metric.nothing)];
        if (!page.get('function')) {
          page.set({ function: answer.rows[0].function });
          showCalls();
        }
        const columns = [amount('With callees', 'value'), amount('Own', 'self'), functionColumn()];
        return [
          notice(answer.notice),
          answer.tracked > 0 &&
            el('p', 'dim', `${metric.format(answer.tracked)} of the whole is tracked blocks.`),
          listTables.show('functions', columns, answer, { select }),
        ];
      });
    const listTables = new Tables(page, ['functions'], showList);

    search.oninput = () => {
      page.set({ search: search.value });
      showList();
    };
    fill(page.root, toolbar(metricButtons(page), ...scopeControls(page), search), split(page, list, panel));
    if (page.get('function')) showCalls();
    showList();
  },
};
