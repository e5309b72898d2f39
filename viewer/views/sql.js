import { ask, withArguments } from '../lib/api.js';
import { button, download, el, empty, fill, load, notice, section, showError, toolbar } from '../lib/dom.js';
import { counted } from '../lib/format.js';
import { table } from '../lib/table.js';

const FIRST_QUERY = 'SELECT pool, live_bytes, peak_bytes, total_count\nFROM pools ORDER BY peak_bytes DESC';

/** @type {View} */
export const sqlConsole = {
  name: 'sql',
  title: 'SQL',
  mount(page) {
    const editor = el('textarea', {
      ariaLabel: 'SQL',
      spellcheck: false,
      value: page.get('q') || FIRST_QUERY,
    });
    const [results, status] = [el('div', 'body results'), el('span', { className: 'dim', role: 'status' })];
    /** @type {AbortController | null} */
    let running = null;

    const run = async () => {
      running?.abort();
      const mine = (running = new AbortController());
      const started = performance.now();
      page.set({ q: editor.value });
      cancel.disabled = false;
      fill(status, 'Running…');
      try {
        const answer = await ask('sql', { q: editor.value }, mine.signal);
        fill(results, notice(answer.notice), resultTable(answer));
        const amount = `${answer.more ? 'The first ' : ''}${counted(answer.rows.length, 'row')}`;
        const rest = answer.more ? '; the CSV has them all' : '';
        fill(status, `${amount} in ${Math.round(performance.now() - started)} ms${rest}`);
        return true;
      } catch (error) {
        if (running === mine) fill(status, mine.signal.aborted && 'Cancelled');
        showError(results, error);
        return false;
      } finally {
        if (running === mine) cancel.disabled = true;
      }
    };
    const cancel = button('Cancel', () => running?.abort());
    // The browser shows no reason for a failed download, so the query is tried here first.
    const save = async () => (await run()) && download(withArguments('api/csv', { q: editor.value }), '');
    page.signal.addEventListener('abort', () => running?.abort());
    editor.oninput = () => page.set({ q: editor.value });
    editor.onkeydown = (event) => {
      if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      run();
    };
    /** @param {string} sql */
    const use = (sql) => {
      editor.value = sql;
      run();
    };

    const start = Object.assign(button('Run', run, 'Ctrl+Enter'), { className: 'primary' });
    const controls = toolbar(start, cancel, button('Download CSV', save), status);
    const reference = load(el('aside', 'reference'), async () =>
      guide(await ask('schema', {}, page.signal), use),
    );
    fill(page.root, el('div', 'split', reference, el('div', 'console', editor, controls, results)));
    run();
  },
};

/** @param {{columns: string[], rows: unknown[][]}} answer */
function resultTable({ columns, rows }) {
  if (!rows.length) return empty('No rows.');
  const headings = columns.map((title, i) => ({
    title,
    key: String(i),
    format: rows.some((row) => typeof row[i] === 'number') ? String : undefined,
    cell: (/** @type {Row} */ row) => (row[i] === null ? el('span', 'dim', 'NULL') : String(row[i])),
  }));
  return table(headings, rows);
}

/**
 * @param {{cookbook: Row[], tables: Row[]}} schema
 * @param {(sql: string) => void} use
 */
function guide({ cookbook, tables }, use) {
  const recipes = cookbook.map(({ title, sql }) =>
    el(
      'li',
      {},
      button(title, () => use(sql), sql),
    ),
  );
  /** @param {Row} definition */
  const describe = ({ name, note, columns }) => {
    const sample = `SELECT * FROM ${name === 'live_at' ? 'live_at((SELECT peak_ns FROM capture))' : name} LIMIT 100`;
    return el(
      'details',
      {},
      el('summary', {}, name),
      note && el('p', 'dim', note),
      el('p', {}, el('code', {}, columns.join(', '))),
      button('Show rows', () => use(sample)),
    );
  };
  const kinds = [...new Set(tables.map(({ kind }) => kind))];
  return [
    section('Cookbook', el('ul', 'cookbook', ...recipes)),
    ...kinds.map((kind) => section(kind, ...tables.filter((row) => row.kind === kind).map(describe))),
  ];
}
