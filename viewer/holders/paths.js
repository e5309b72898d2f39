// The pointers that lead from the roots to some blocks.
import { ask } from '../lib/api.js';
import { el, empty, load } from '../lib/dom.js';
import { amount, bytes, counted } from '../lib/format.js';
import { sourceLink } from '../lib/links.js';
import { Tables } from '../lib/table.js';

const MOST_PATHS = 1000;

/** @param {Row} step */
function stepItem({ pointer, repeats, offset, type, origin }) {
  return el(
    'li',
    {},
    `${pointer}${repeats}${offset === null ? '' : ` at +${offset}`}  `,
    el('span', 'dim', type, origin && `${type ? ', ' : ''}from `),
    origin && sourceLink(origin.label, origin),
  );
}

/** @param {Row} path */
function pathItem(path) {
  const { kind, chain, cycle, shared_bytes: shared } = path;
  const verdict = { reachable: '', unknown: ', with no root that was found' }[String(kind)] ?? ', lost';
  return el(
    'div',
    'path',
    el('b', kind === 'reachable' ? '' : `kind ${kind}`, `${amount(path)}${verdict}: `, chain.text),
    el('ul', 'stack pointers', ...chain.links.map(stepItem)),
    cycle && el('p', {}, `The first block is in a cycle: ${cycle.text}`),
    cycle && el('ul', 'stack pointers', ...cycle.links.slice(1).map(stepItem)),
    el(
      'p',
      'dim',
      `${path.blocks > 1 ? 'Such as the block' : 'The block'} at ${path.example}.`,
      shared > 0 && ` Another root leads to ${bytes(shared)} of it too.`,
    ),
  );
}

/**
 * @param {Page} page
 * @param {Arguments} blocks which, and of which snapshot
 * @param {AbortSignal} signal
 */
export function rootPaths(page, blocks, signal) {
  const element = el('div', 'paths');
  const show = () =>
    load(element, async () => {
      const paths = await ask('root_paths', { ...blocks, ...tables.arguments() }, signal);
      if (!paths.count) return [empty('No such block was live.')];
      return [
        el('p', 'dim', `${amount(paths)}, on ${counted(paths.count, 'path')}`),
        ...paths.rows.map(pathItem),
        tables.rest('paths', paths, MOST_PATHS),
      ];
    });
  const tables = new Tables(page, ['paths'], show);
  return show();
}
