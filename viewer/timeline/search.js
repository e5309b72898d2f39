// Finding zones by name, and stepping through them.
import { ask, superseding } from '../lib/api.js';
import { button, el, fill, searchBox, showError } from '../lib/dom.js';
import { count, counted, duration } from '../lib/format.js';
import { scopeOf } from '../lib/scope.js';

export class Search {
  #result = el('span', { className: 'buttons dim', role: 'status' });
  #nextFind;
  #nextSummary;

  /**
   * @param {import('./state.js').TimelineState} state
   * @param {import('./tracks.js').Tracks} tracks
   */
  constructor(state, tracks) {
    const { page } = state;
    this.state = state;
    this.tracks = tracks;
    this.#nextFind = superseding(page.signal);
    this.#nextSummary = superseding(page.signal);
    this.input = searchBox('Search zones', state.search);
    this.input.oninput = () => {
      state.search = this.input.value;
      page.set({ search: state.search, partial: '' });
      this.#summarise();
    };
    this.input.onkeydown = (event) => {
      if (event.key === 'Enter') this.#find(event.shiftKey ? 'previous' : 'next');
    };
    this.element = el(
      'span',
      'controls',
      this.input,
      button('Previous', () => this.#find('previous'), 'Shift+Enter'),
      button('Next', () => this.#find('next'), 'Enter'),
      button('Longest', () => this.#find('longest')),
      this.#result,
    );
    this.#summarise();
  }

  /** Goes to the longest call of the row of the zone tree that the URL names, which then names the call instead. */
  async followLink() {
    const { page } = this.state;
    const scope = scopeOf(page);
    page.set({ ...Object.fromEntries(Object.keys(scope).map((name) => [name, ''])), find: '' });
    await this.#find('longest', scope);
  }

  #question() {
    return { name: this.state.search, partial: this.state.page.get('partial') };
  }

  /**
   * Where a step starts: at the selected zone, or else at the edge of the view that it moves away from.
   * @param {string} which
   * @param {AbortSignal} signal
   */
  async #start(which, signal) {
    const { axis, selected } = this.state;
    if (!selected) return { at: Math.round(which === 'next' ? axis.from : axis.to) };
    const { zone } = await this.state.askSelected(signal);
    return { at: zone.start_ns, [`${selected.split(':')[0]}_id`]: zone.id };
  }

  /**
   * @param {'next' | 'previous' | 'longest'} which
   * @param {Arguments} [scope] of a link
   */
  async #find(which, scope = undefined) {
    const { state } = this;
    const signal = this.#nextFind();
    try {
      const start = which === 'longest' ? {} : await this.#start(which, signal);
      const zone = await ask('find_zone', { ...this.#question(), ...scope, ...start, which }, signal);
      if (!zone) return fill(this.#result, `No ${which === 'longest' ? '' : `${which} `}match`);
      const { track, start: from, end: to } = this.tracks.place(zone);
      const how = scope ? 'set' : 'step';
      state.select(`${track.startsWith('gpu') ? 'gpu' : 'zone'}:${zone.id}`, null, how);
      state.zoomTo(from - (to - from), to + (to - from), how);
      this.#summarise();
    } catch (error) {
      showError(this.#result, error);
    }
  }

  async #summarise() {
    const { state } = this;
    const signal = this.#nextSummary();
    const widen = () => {
      state.page.set({ partial: 1 });
      this.#summarise();
    };
    try {
      const total = state.search && (await ask('zone_matches', this.#question(), signal));
      state.searchIsWhole = Boolean(total.whole);
      state.send('paint');
      fill(
        this.#result,
        total.calls > 0 && `${counted(total.calls, 'zone')}, ${duration(total.total_ns)}`,
        total.other_calls > 0 && button(`+ ${count(total.other_calls)} in longer names`, widen),
      );
    } catch (error) {
      showError(this.#result, error);
    }
  }
}
