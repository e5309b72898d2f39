import { snapshotButton } from '../holders/snapshot_button.js';
import { ask, oneAtATime } from '../lib/api.js';
import { split } from '../lib/divider.js';
import { button, choice, el, fill, showError, toolbar } from '../lib/dom.js';
import { windowInputs } from '../lib/window.js';
import { Board } from '../timeline/board.js';
import { Details } from '../timeline/details.js';
import { FrameStrip } from '../timeline/frame_strip.js';
import { Search } from '../timeline/search.js';
import { TimelineState } from '../timeline/state.js';
import { Tracks } from '../timeline/tracks.js';

const FOLLOWED_NS = 5e9;
const KEYS_HELP = `Wheel, W and S: zoom
Drag, A and D, arrows: pan
Shift-drag, or drag on the ruler: select a range
Double-click: zoom to a zone
Home: show everything
/: search`;

/** @type {View} */
export const timeline = {
  name: 'timeline',
  title: 'Timeline',
  async mount(page) {
    const state = new TimelineState(page);
    const tracks = new Tracks(state, await ask('tracks', {}, page.signal));
    const board = new Board(state, tracks);
    const strip = new FrameStrip(state, tracks);
    const details = new Details(state, tracks, board);
    const search = new Search(state, tracks);
    const problem = el('div', 'problem');
    /** @param {unknown} error */
    const onerror = (error) => showError(problem, error);
    const noZones = el('span', 'dim', 'No zones: MEMPROF_ZONE marks them in a program.');
    const choices = el('span', 'controls');
    const slowest = button('Slowest frame', () => strip.showSlowest().catch(onerror));
    const follow = button('Follow', () => {
      state.following = true;
      strip.follow();
      page.step({ view: '' });
      adapt();
    });

    // A running program gains threads, frames and GPU contexts at any time.
    let known = '';
    const adapt = () => {
      const { axis } = state;
      const { threads, gpu, frame_sets: sets } = tracks.layout;
      axis.limit = page.status.capture.duration_ns;
      if (state.following) axis.show(Math.max(axis.limit - FOLLOWED_NS, 0), axis.limit);
      follow.hidden = page.status.capture.state !== 'running';
      noZones.hidden = threads.length + gpu.length > 0;
      search.element.hidden = !noZones.hidden;
      strip.surface.element.hidden = slowest.hidden = !tracks.frameSet();
      board.fitRuler();
      const now = [threads, gpu, sets].map((rows) => rows.length).join();
      if (now !== known)
        fill(
          choices,
          frameSetChoice(page, tracks),
          barChoice(state, tracks),
          ...driftInputs(state, tracks, details),
        );
      known = now;
      state.send('view');
    };
    page.onGrowth(
      oneAtATime(async () => {
        tracks.layout = await ask('tracks', {}, page.signal);
        adapt();
      }, onerror),
    );

    const main = el('div', 'board', strip.surface.element, board.ruler.element, board.scroller);
    keepLoaded(state, main, [...tracks.loaders(() => board.visible()), () => strip.load()], onerror);
    state.addEventListener('view', () => {
      follow.ariaPressed = String(state.following);
      fill(problem);
    });
    window.addEventListener('keydown', (event) => onKey(event, state, board, search.input), page);

    if (page.get('find') === 'longest') await search.followLink();
    fill(
      page.root,
      toolbar(
        search.element,
        noZones,
        el('span', 'gap'),
        choices,
        windowInputs(page, ({ from, to }) => state.zoomTo(from || 0, to || state.axis.limit)),
        slowest,
        follow,
        snapshotButton(page),
        button('Show all', () => state.zoomTo(0, state.axis.limit), 'Home'),
        el(
          'span',
          { className: 'dim hint', title: KEYS_HELP },
          'Wheel zooms · drag pans · shift-drag selects',
        ),
      ),
      problem,
      split(page, main, details.element),
    );
    adapt();
  },
};

/**
 * Loads what the view needs whenever it changes.
 * @param {TimelineState} state
 * @param {HTMLElement} element is marked busy meanwhile
 * @param {(() => Promise<void>)[]} loaders
 * @param {(error: unknown) => void} onerror
 */
function keepLoaded(state, element, loaders, onerror) {
  let pending = 0;
  const starters = loaders.map((loader) =>
    oneAtATime(() => loader().then(() => state.send('paint')), onerror),
  );
  element.ariaBusy = 'true';
  state.addEventListener('view', async () => {
    state.send('paint');
    if (state.axis.width <= 1) return;
    pending++;
    element.ariaBusy = 'true';
    await Promise.all(starters.map((start) => start()));
    element.ariaBusy = String(--pending > 0);
  });
}

/**
 * Whose zones divide the bars of the frames.
 * @param {TimelineState} state
 * @param {Tracks} tracks
 */
function barChoice(state, tracks) {
  const { threads, gpu } = tracks.layout;
  /** @type {(key: string, label: string) => [string, string]} */
  const option = (key, label) => [key, label];
  const options = [
    option('', 'by speed'),
    ...threads.map(({ id, name, thread }) =>
      option(`thread:${id}`, `zones of ${name || 'thread'} ${thread}`),
    ),
    ...gpu.map(({ id, name, thread }) => option(`gpu:${id}`, `GPU zones of ${name}, from ${thread}`)),
  ];
  /** @param {string} bars */
  const choose = (bars) => {
    state.page.set({ bars });
    state.send('view');
  };
  return tracks.frameSet() && options.length > 1 && choice('Bars', options, state.page.get('bars'), choose);
}

/**
 * @param {Page} page
 * @param {Tracks} tracks
 */
function frameSetChoice(page, tracks) {
  const { frame_sets: sets } = tracks.layout;
  const several = new Set(sets.map((set) => set.pid)).size > 1;
  /** @type {[string, string][]} */
  const options = sets.map(({ id, name, pid }) => [
    String(id),
    `${name || 'main'}${several ? ` (${pid})` : ''}`,
  ]);
  return sets.length > 1 && choice('Frames', options, page.get('frames'), (frames) => page.go({ frames }));
}

/**
 * @param {TimelineState} state
 * @param {Tracks} tracks
 * @param {Details} details
 */
function driftInputs(state, tracks, details) {
  return [...new Set(tracks.layout.gpu.map((lane) => lane.name))].map((context) => {
    const key = `drift:${context}`;
    const input = el('input', {
      type: 'number',
      name: 'drift',
      step: 'any',
      value: state.page.get(key) || '0',
    });
    input.oninput = () => {
      state.page.set({ [key]: input.value });
      state.send('view');
      if (state.selected.startsWith('gpu')) details.show();
    };
    const title = 'Microseconds added to this GPU context’s times for each second since its first zone';
    return el('label', { title }, el('span', 'clipped', context), 'drift', input, 'µs/s');
  });
}

/**
 * @param {KeyboardEvent} event
 * @param {TimelineState} state
 * @param {Board} board
 * @param {HTMLInputElement} search
 */
function onKey(event, state, board, search) {
  const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const { axis } = state;
  /** @param {number} factor */
  const zoom = (factor) => () => {
    axis.zoom(axis.width / 2, factor);
    state.moved();
  };
  /** @param {number} share */
  const pan = (share) => () => {
    axis.pan(axis.width * share);
    state.moved();
  };
  /** @type {Record<string, () => void>} */
  const actions = {
    w: zoom(0.7),
    '+': zoom(0.7),
    '=': zoom(0.7),
    s: zoom(1 / 0.7),
    '-': zoom(1 / 0.7),
    a: pan(-0.15),
    ArrowLeft: pan(-0.15),
    d: pan(0.15),
    ArrowRight: pan(0.15),
    ArrowUp: () => board.scroller.scrollBy(0, -60),
    ArrowDown: () => board.scroller.scrollBy(0, 60),
    Home: () => state.zoomTo(0, axis.limit),
    Escape: () => state.select(''),
    '/': () => search.focus(),
  };
  if (!Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
}
