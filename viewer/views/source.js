import { ask, superseding } from '../lib/api.js';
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
import { windowChip } from '../lib/scope.js';
import { windowInputs } from '../lib/window.js';
import { AssemblyPane } from '../source/assembly_pane.js';
import { Costs } from '../source/costs.js';
import { sourcePane } from '../source/source_pane.js';

/** @type {[string, string][]} */
const LAYOUTS = [
  ['source', 'Source'],
  ['assembly', 'Assembly'],
  ['both', 'Both'],
];
const ASKED = ['function', 'module', 'address', 'file', 'from', 'to', 'inlined', 'att', 'cpu'];

/** @type {View} */
export const source = {
  name: 'source',
  title: 'Source',
  async mount(page) {
    const name = searchBox('Function or zone', page.get('function'));
    name.onchange = () =>
      page.go({ function: name.value.trim(), module: '', address: '', file: '', line: '' });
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
      if (!page.get('show') && !annotation.source?.origin) {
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
  return { ...Object.fromEntries(ASKED.map((name) => [name, page.get(name)])), assembly };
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
  /** @type {[string, string][]} */
  const files = annotation.files.map((/** @type {Row} */ { path }) => [path, sourceLine({ file: path })]);
  const assembly = Boolean(question(page).assembly);
  const save = async () => {
    const style = {
      source: page.get('show') === 'assembly' ? '' : 1,
      bytes: page.get('bytes'),
      relative: page.get('relative'),
    };
    const text = await ask('listing', { ...question(page), ...style }, page.signal);
    download(URL.createObjectURL(new Blob([text], { type: 'text/plain' })), 'listing.txt');
  };
  return [
    segments(LAYOUTS, page.get('show') || 'source', (layout) => page.go({ show: layout })),
    files.length > 1 && choice('File', files, annotation.source?.path, (file) => page.go({ file, line: '' })),
    toggle('Without callees', 'own'),
    toggle('Inlined code on its own lines', 'inlined'),
    assembly && annotation.architecture === 'x86-64' && toggle('AT&T', 'att'),
    assembly && toggle('Bytes', 'bytes'),
    assembly && toggle('Relative', 'relative'),
    assembly && processorInput(page),
    windowInputs(page, page.go),
    windowChip(page),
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
  const costs = new Costs(annotation, Boolean(page.get('own')));
  const path = annotation.source?.path;
  const nextSignal = superseding(page.signal);
  const notices = el('div', {}, ...annotation.notices.map(notice));

  /** @param {number} line */
  const selectLine = (line) => {
    page.set({ line });
    lines?.mark('selected', (item) => item.line === line);
    instructions?.mark('selected', (item) => item.line === line && item.file === path);
    instructions?.showFlow(undefined);
    for (const pane of [lines, instructions]) pane?.reveal();
  };
  /** @param {Row} chosen */
  const selectInstruction = (chosen) => {
    instructions?.mark('selected', (item) => item === chosen);
    instructions?.reveal();
    lines?.mark('selected', (item) => item.line === chosen.line && chosen.file === path);
    lines?.reveal();
    ask('annotation', { ...question(page), cpu: '', selected: chosen.address }, nextSignal()).then(
      ({ selection }) => instructions?.showFlow(selection),
      (error) => showError(notices, error),
    );
  };
  const wantsSource = annotation.source && page.get('show') !== 'assembly';
  const lines = wantsSource ? sourcePane(annotation.source, costs, (item) => selectLine(item.line)) : null;
  const hasCode = annotation.instructions.length > 0;
  const instructions = hasCode ? new AssemblyPane(page, annotation, costs, selectInstruction) : null;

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
    el(
      'div',
      'split',
      lines?.element,
      instructions?.element,
      !lines && !instructions && empty('No code to show.'),
    ),
  );
  const first = Number(page.get('line')) || costs.costliest(annotation.source?.lines ?? [])?.line;
  const costliest = costs.costliest(annotation.instructions);
  if (first) selectLine(first);
  else if (costliest) selectInstruction(costliest);
}
