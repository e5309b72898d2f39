import { ask, superseding } from '../lib/api.js';
import { split } from '../lib/divider.js';
import {
  button,
  checkbox,
  choice,
  download,
  el,
  empty,
  fill,
  notice,
  searchBox,
  segments,
  showError,
  toolbar,
} from '../lib/dom.js';
import { sourceLine } from '../lib/format.js';
import { scopeChips, scopeOf } from '../lib/scope.js';
import { AssemblyPane } from '../source/assembly_pane.js';
import { Costs } from '../source/costs.js';
import { sourcePane } from '../source/source_pane.js';

/** @type {[string, string][]} */
const LAYOUTS = [
  ['source', 'Source'],
  ['assembly', 'Assembly'],
  ['both', 'Both'],
];
const ASKED = ['function', 'module', 'address', 'in', 'in_line', 'file', 'metric', 'inlined', 'att', 'cpu'];

/** @type {View} */
export const source = {
  name: 'source',
  title: 'Source',
  async mount(page) {
    const name = searchBox('Function or zone', page.get('function'));
    name.onchange = () =>
      page.go({
        function: name.value.trim(),
        module: '',
        address: '',
        in: '',
        in_line: '',
        file: '',
        line: '',
        at: '',
      });
    const controls = toolbar(name);
    const content = el('div', 'view', el('p', 'loading', 'Loading…'));
    fill(page.root, controls, content);
    if (!page.get('function') && !page.get('address')) {
      fill(content, empty('Type a function’s name, or click a frame of any call stack.'));
      return;
    }
    try {
      const annotation = await ask('annotation', question(page), page.signal);
      // Without source text, the instructions are all that there is to read.
      if (!page.get('show') && !annotation.source?.origin && annotation.has_code) {
        page.set({ show: 'assembly' });
        Object.assign(annotation, await ask('annotation', question(page), page.signal));
      }
      name.value = annotation.function;
      controls.append(...options(page, annotation));
      show(page, annotation, content);
    } catch (error) {
      showError(content, error);
      if (page.get('cpu')) controls.append(processorInput(page));
    }
  },
};

/**
 * @param {Page} page
 * @returns {Arguments}
 */
function question(page) {
  const assembly = ['assembly', 'both'].includes(page.get('show')) ? 1 : '';
  return { ...scopeOf(page), ...Object.fromEntries(ASKED.map((name) => [name, page.get(name)])), assembly };
}

/** @param {Page} page */
function processorInput(page) {
  const input = el('input', { name: 'cpu', size: 9, placeholder: 'processor', value: page.get('cpu') });
  input.onchange = () => page.go({ cpu: input.value.trim() });
  return el(
    'label',
    { title: 'A processor that llvm-mca knows: native, skylake, znver3…' },
    'Timings for',
    input,
  );
}

/**
 * @param {Page} page
 * @param {Row} annotation
 */
function options(page, annotation) {
  /** @type {(label: string, name: string) => HTMLElement} */
  const toggle = (label, name) =>
    checkbox(label, Boolean(page.get(name)), (on) => page.go({ [name]: on ? 1 : '' }));
  /** @type {(path: string) => [string, string]} */
  const option = (path) => [path, sourceLine({ file: path })];
  const files = annotation.files.map((/** @type {Row} */ { path }) => option(path));
  const namesakes = (annotation.namesakes ?? []).map(option);
  const assembly = Boolean(question(page).assembly);
  const save = async () => {
    const style = {
      source: page.get('show') === 'assembly' ? '' : 1,
      bytes: page.get('bytes'),
      relative: page.get('relative'),
    };
    const text = await ask('listing', { ...question(page), ...style }, page.signal);
    download(new Blob([text], { type: 'text/plain' }), 'listing.txt');
  };
  return [
    segments(LAYOUTS, page.get('show') || 'source', (layout) => page.go({ show: layout })),
    namesakes.length > 0 &&
      choice('Defined in', [['', 'any file'], ...namesakes], annotation.home ?? '', (home) =>
        page.go({
          function: annotation.function,
          address: '',
          in: home,
          in_line: '',
          file: '',
          line: '',
          at: '',
        }),
      ),
    files.length > 1 &&
      choice('File', files, annotation.source?.path, (file) =>
        page.go({ in: annotation.home, file, line: '', at: '' }),
      ),
    toggle('Without callees', 'own'),
    toggle('Inlined code on its own lines', 'inlined'),
    assembly && annotation.architecture === 'x86-64' && toggle('AT&T', 'att'),
    assembly && toggle('Bytes', 'bytes'),
    assembly && toggle('Relative', 'relative'),
    assembly && processorInput(page),
    ...scopeChips(page),
    button('Save as text', () => save().catch((error) => showError(page.root, error))),
  ].flatMap((control) => control || []);
}

/**
 * Fills the content with the panes, whose selections are linked.
 * @param {Page} page
 * @param {Row} annotation
 * @param {HTMLElement} content
 */
function show(page, annotation, content) {
  const costs = new Costs(page, annotation);
  const path = annotation.source?.path;
  const nextSignal = superseding(page.signal);
  const notices = el('div', {}, ...annotation.notices.map(notice));

  /** @param {number} line */
  const selectLine = (line) => {
    page.set({ line, at: '' });
    lines?.mark('selected', (item) => item.line === line);
    instructions?.mark('selected', (item) => item.line === line && item.file === path);
    instructions?.showFlow(undefined);
    for (const pane of [lines, instructions]) pane?.reveal();
  };
  /** @param {Row} chosen */
  const selectInstruction = (chosen) => {
    page.set({ at: chosen.address, line: '' });
    instructions?.mark('selected', (item) => item === chosen);
    instructions?.reveal();
    lines?.mark('selected', (item) => item.line === chosen.line && chosen.file === path);
    lines?.reveal();
    ask('annotation', { ...question(page), cpu: '', selected: chosen.address }, nextSignal()).then(
      ({ selection }) => instructions?.showFlow(selection),
      (error) => showError(notices, error),
    );
  };
  /** @type {(from: Row, to: Row) => void} */
  const jump = (from, to) => {
    page.set({ at: from.address, line: '' });
    page.step({ at: to.address });
    selectInstruction(to);
  };
  const hasCode = annotation.instructions.length > 0;
  const wantsSource = annotation.source && (page.get('show') !== 'assembly' || !hasCode);
  const lines = wantsSource ? sourcePane(annotation.source, costs, (item) => selectLine(item.line)) : null;
  const instructions = hasCode ? new AssemblyPane(page, annotation, costs, selectInstruction, jump) : null;
  const only = (lines ?? instructions)?.element ?? empty('No code to show.');

  fill(
    content,
    el(
      'p',
      'buttons heading',
      el('b', 'clipped', annotation.function),
      costs.summary(),
      el('span', 'dim', sourceLine({ file: annotation.module })),
    ),
    notices,
    lines && instructions ? split(page, lines.element, instructions.element) : el('div', 'split', only),
  );
  const noted = annotation.instructions.find(
    (/** @type {Row} */ item) => String(item.address) === page.get('at'),
  );
  const line = Number(page.get('line')) || costs.costliest(annotation.source?.lines ?? [])?.line;
  const instruction = noted ?? (!line && costs.costliest(annotation.instructions));
  if (instruction) selectInstruction(instruction);
  else if (line) selectLine(line);
}
