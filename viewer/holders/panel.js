// The panel beside the holders: where some blocks were allocated, and what points to them.
import { ask } from '../lib/api.js';
import { button, el, empty, facts, fill, load, section } from '../lib/dom.js';
import { amount, bytes } from '../lib/format.js';
import { sourceLink } from '../lib/links.js';
import { NARROW_SITE_COLUMN, siteDetail } from '../lib/sites.js';
import { Tables } from '../lib/table.js';
import { amountColumns, change } from './columns.js';
import { rootPaths } from './paths.js';

/**
 * @param {Page} page
 * @param {Arguments} blocks
 * @param {AbortSignal} signal
 */
function sites(page, blocks, signal) {
  const element = el('div');
  /** @param {Row} site */
  const detail = async (site) =>
    siteDetail(page.status, site, { snapshot: blocks.snapshot, since: blocks.since });
  const show = () =>
    load(element, async () => {
      const listed = await ask('holder_sites', { ...blocks, ...tables.arguments() }, signal);
      const columns = [...amountColumns(page, 'Bytes'), NARROW_SITE_COLUMN];
      return [listed.count ? tables.show('sites', columns, listed, { detail }) : empty('None.')];
    });
  const tables = new Tables(page, ['sites'], show);
  return show();
}

/**
 * @param {Page} page
 * @param {Row} holder the whole heap if it has no parent
 * @param {Arguments} question that gave the tree
 * @param {boolean} isNarrowed whether that chose only some blocks
 * @param {AbortSignal} signal
 */
export function holderPanel(page, holder, question, isNarrowed, signal) {
  const blocks = { ...question, holder: holder.parent && holder.key };
  // Finding paths reads the snapshot's whole graph, so it waits to be asked for unless that is the question.
  const paths = el('div');
  const findPaths = () => fill(paths, rootPaths(page, blocks, signal));
  if (isNarrowed) findPaths();
  else fill(paths, button('Find the paths', findPaths));
  const sections = [
    section('Allocated by', sites(page, blocks, signal)),
    section('Paths from the roots', paths),
  ];
  return [
    el('h1', {}, holder.path || (isNarrowed ? 'The chosen blocks' : 'The whole heap')),
    facts([
      [holder.parent ? 'Retains' : 'In all', amount(holder)],
      ['Change', page.get('since') && change(holder)],
      ['Its own', holder.parent && bytes(holder.own_bytes)],
      ['Kind', holder.parent && holder.kind],
      ['Type', holder.type],
      ['Mostly from', holder.origin && sourceLink(holder.origin.label, holder.origin)],
    ]),
    ...(isNarrowed ? sections.reverse() : sections),
  ];
}
