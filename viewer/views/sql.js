import { ask, request, withArguments } from '../lib/api.js';
import { button, download, el, empty, fill, load, notice, section, showError, toolbar } from '../lib/dom.js';
import { bytes, counted } from '../lib/format.js';
import { table } from '../lib/table.js';

const VERDICT_BYTES = 2048;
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

    /** @param {(sql: string, signal: AbortSignal) => Promise<string>} work gives what to say when it is done */
    const attempt = async (work) => {
      running?.abort();
      const mine = (running = new AbortController());
      cancel.disabled = false;
      fill(status, 'Running…');
      try {
        fill(status, await work(editor.value, mine.signal));
      } catch (error) {
        if (running === mine) fill(status, mine.signal.aborted && 'Cancelled');
        showError(results, error);
      }
      if (running === mine) cancel.disabled = true;
    };
    // Only a query that has come to an end is run again on a return or a reload.
    const hold = () => page.set({ q: editor.value, held: 1 });
    const run = () =>
      attempt(async (sql, signal) => {
        const started = performance.now();
        hold();
        const answer = await ask('sql', { q: sql }, signal);
        if (editor.value === sql) page.set({ held: '' });
        fill(results, notice(answer.notice), resultTable(answer));
        const amount = `${answer.more ? 'The first ' : ''}${counted(answer.rows.length, 'row')}`;
        const rest = answer.more ? '; the CSV has them all, and ORDER BY sorts them' : '';
        return `${amount} in ${Math.round(performance.now() - started)} ms${rest}`;
      });
    const save = () =>
      attempt(async (sql, signal) => {
        const csv = await wholeCsv(sql, signal);
        download(csv, 'query.csv');
        return `Saved ${bytes(csv.size)}`;
      });
    const cancel = Object.assign(
      button('Cancel', () => running?.abort()),
      { disabled: true },
    );
    page.signal.addEventListener('abort', () => running?.abort());
    editor.oninput = hold;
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
    if (page.get('held')) fill(status, 'Not run: it was changed, or did not finish.');
    else run();
  },
};

/**
 * A browser's own download shows no reason for a failure, so the page fetches the file. The server ends it with a
 * NUL, and after that says what went wrong, if anything did.
 * @param {string} sql
 * @param {AbortSignal} signal
 */
async function wholeCsv(sql, signal) {
  const all = await (await request(withArguments('api/csv', { q: sql, verdict: 1 }), { signal })).blob();
  const tail = new Uint8Array(await all.slice(-VERDICT_BYTES).arrayBuffer());
  const reason = new TextDecoder().decode(tail.subarray(tail.lastIndexOf(0) + 1));
  if (reason) throw new Error(`The CSV failed after ${bytes(all.size)}, and nothing was saved: ${reason}`);
  return all.slice(0, -1, 'text/csv');
}

/** @param {{columns: string[], rows: unknown[][], more: boolean}} answer */
function resultTable({ columns, rows, more }) {
  if (!rows.length) return empty('No rows.');
  const headings = columns.map((title, i) => ({
    title,
    key: String(i),
    unsorted: more,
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
