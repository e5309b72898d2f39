import { ask, oneAtATime, superseding } from '../lib/api.js';
import { button, choice, el, fill, searchBox, showError, toolbar } from '../lib/dom.js';
import { counted, duration } from '../lib/format.js';
import { windowInputs } from '../lib/window.js';
import { Board } from '../timeline/board.js';
import { detailsPanel } from '../timeline/details.js';
import { FrameStrip } from '../timeline/frame_strip.js';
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
    const problem = el('div', 'problem');
    const search = searchControls(state, board);
    const follow = button('Follow', () => {
      state.following = true;
      page.set({ view: '' });
      grow();
    });

    const grow = () => {
      const { axis } = state;
      axis.limit = page.status.capture.duration_ns;
      if (state.following) axis.show(Math.max(axis.limit - FOLLOWED_NS, 0), axis.limit);
      follow.hidden = page.status.capture.state !== 'running';
      strip.surface.element.hidden = !tracks.frameSet();
      state.send('view');
    };
    /** @param {unknown} error */
    const onerror = (error) => showError(problem, error);
    page.onGrowth(
      oneAtATime(async () => {
        tracks.layout = await ask('tracks', {}, page.signal);
        grow();
      }, onerror),
    );

    const main = el('div', 'board', strip.surface.element, board.ruler.element, board.scroller);
    keepLoaded(state, main, [...tracks.loaders(() => board.visible()), () => strip.load()], onerror);
    state.addEventListener('view', () => {
      follow.ariaPressed = String(state.following);
      fill(problem);
    });
    window.addEventListener('keydown', (event) => onKey(event, state, board, search.input), page);

    const hasZones = tracks.layout.threads.length > 0;
    fill(
      page.root,
      toolbar(
        ...(hasZones
          ? search.controls
          : [el('span', 'dim', 'No zones: MEMPROF_ZONE marks them in a program.')]),
        el('span', 'gap'),
        frameSetChoice(page, tracks),
        ...driftInputs(state, tracks),
        windowInputs(page, ({ from, to }) => state.zoomTo(from || 0, to || state.axis.limit)),
        follow,
        button('Show all', () => state.zoomTo(0, state.axis.limit), 'Home'),
        el('span', { className: 'dim', title: KEYS_HELP }, 'Wheel zooms · drag pans · shift-drag selects'),
      ),
      problem,
      el('div', 'split', main, detailsPanel(state)),
    );
    grow();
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
 * @param {TimelineState} state
 * @param {Board} board
 */
function searchControls(state, board) {
  const input = searchBox('Search zones', state.search);
  const result = el('span', { className: 'dim', role: 'status' });
  const nextSignal = superseding(state.page.signal);
  /** Where the next step starts from. @type {number | null} */
  let cursor = null;

  /** @param {'next' | 'previous' | 'longest'} which */
  const find = async (which) => {
    const { axis, search: name } = state;
    const at = cursor !== null && cursor >= axis.from && cursor <= axis.to ? cursor : Math.floor(axis.from);
    try {
      const zone = await ask('find_zone', { name, which, at }, nextSignal());
      fill(result, zone ? '' : `No ${which === 'longest' ? '' : which} match`);
      if (!zone) return;
      cursor = zone.start_ns;
      board.reveal(`thread:${zone.thread_id}`);
      state.select(`zone:${zone.id}`);
      state.zoomTo(zone.start_ns - zone.duration_ns, zone.start_ns + 2 * zone.duration_ns);
    } catch (error) {
      showError(result, error);
    }
  };
  const summarise = async () => {
    const signal = nextSignal();
    if (!state.search) return fill(result);
    const total = await ask('zone_matches', { name: state.search }, signal);
    fill(result, total.calls ? `${counted(total.calls, 'zone')}, ${duration(total.total_ns)}` : '');
  };
  input.oninput = () => {
    state.search = input.value;
    state.page.set({ search: input.value });
    state.send('paint');
    summarise().catch((error) => showError(result, error));
  };
  input.onkeydown = (event) => {
    if (event.key === 'Enter') find(event.shiftKey ? 'previous' : 'next');
  };
  if (state.page.get('find') === 'longest') find('longest').then(() => state.page.set({ find: '' }));
  const controls = [
    input,
    button('Previous', () => find('previous'), 'Shift+Enter'),
    button('Next', () => find('next'), 'Enter'),
    button('Longest', () => find('longest')),
    result,
  ];
  return { input, controls };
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
 */
function driftInputs(state, tracks) {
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
