// What surrounds the views: navigation, the URL, the theme, and following a running capture.
import { ask, canChooseTracked, isReport, isUntracked, withArguments } from './api.js';
import { isDark, setDark } from './colors.js';
import { button, checkbox, el, fill, notice, showError } from './dom.js';
import { duration } from './format.js';
import { hideTooltip } from './pointer.js';
import { resolveWindow } from './window.js';

const POLL_MS = 1000;
// Browsers refuse rapid changes to the URL, as zooming would make.
const URL_DELAY_MS = 150;

function themeButton() {
  const system = matchMedia('(prefers-color-scheme: dark)');
  const chosen = isReport ? null : localStorage.getItem('theme');
  setDark(chosen ? chosen === 'dark' : system.matches);
  system.onchange = () => setDark(system.matches);
  const toggle = () => {
    setDark(!isDark());
    if (!isReport) localStorage.setItem('theme', isDark() ? 'dark' : 'light');
  };
  return button('◐', toggle, 'Light or dark');
}

function trackedChoice() {
  const box = checkbox('Tracked blocks', !isUntracked, (on) => {
    location.href = `${location.pathname}${on ? '' : '?untracked=1'}${location.hash}`;
  });
  box.title = 'Blocks of the program’s own allocators. Unticked, they are left out, as by --untracked.';
  return canChooseTracked ? box : el('span', 'dim', 'Without tracked blocks');
}

class Shell {
  #navigation = el('nav');
  #summary = el('span', 'summary');
  #tracked = trackedChoice();
  #notices = el('div', 'notices');
  #main = el('main');
  #visit = new AbortController();
  #growth = new EventTarget();
  /** Each view's latest URL, so that its tab leads back to where the user was. */
  #tabs;
  #views;
  /** @type {Status} */
  #status = { file: '', capture: {}, pools: [], has_tracked: false, unfreed_differs: false, notices: [] };

  /** @param {View[]} views */
  constructor(views) {
    this.#views = views;
    this.#tabs = new Map(views.map((view) => [view, el('a', { href: `#${view.name}` }, view.title)]));
    fill(this.#navigation, ...this.#tabs.values());
    const header = el(
      'header',
      {},
      el('b', {}, 'memprof'),
      this.#navigation,
      el('span', 'corner', this.#summary, this.#tracked, themeButton()),
    );
    this.#tracked.hidden = true;
    fill(document.body, header, this.#notices, this.#main);
  }

  async run() {
    try {
      await this.#readStatus();
    } catch (error) {
      showError(this.#main, error);
      return;
    }
    window.onhashchange = () => this.#show();
    this.#show();
    while (!isReport && this.#status.capture.state === 'running') {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      if (document.hidden) continue;
      await this.#readStatus().then(
        () => this.#growth.dispatchEvent(new Event('growth')),
        (error) => showError(this.#notices, error),
      );
    }
  }

  async #readStatus() {
    Object.assign(this.#status, await ask('status'));
    const { file, capture, notices } = this.#status;
    this.#tracked.hidden = !this.#status.has_tracked;
    document.title = `${file} · memprof`;
    fill(
      this.#summary,
      el('span', { className: 'command', title: `${file}: ${capture.command}` }, capture.command),
      el('span', 'dim', duration(capture.duration_ns)),
      el('span', `state ${capture.state}`, capture.state),
    );
    fill(this.#notices, ...notices.map(notice));
  }

  async #show() {
    this.#visit.abort();
    this.#visit = new AbortController();
    hideTooltip();
    const [, name, query] = /^#?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
    const view = this.#views.find((candidate) => candidate.name === name) ?? this.#views[0];
    for (const [other, tab] of this.#tabs) tab.ariaCurrent = other === view ? 'page' : null;
    const root = el('div', `view ${view.name}`, el('p', 'loading', 'Loading…'));
    fill(this.#main, root);
    const given = new URLSearchParams(query);
    const values = Object.fromEntries([...given.keys()].map((key) => [key, given.getAll(key)]));
    try {
      const page = this.#page(view, root, values);
      await resolveWindow(page);
      await view.mount(page);
    } catch (error) {
      showError(root, error);
    }
  }

  /**
   * @param {View} view
   * @param {HTMLElement} root
   * @param {Arguments} values
   * @returns {Page}
   */
  #page(view, root, values) {
    const { signal } = this.#visit;
    let { hash } = location;
    let [timer, stepping] = [0, false];
    const url = () => withArguments(`#${view.name}`, values);
    /** @param {Arguments} changes */
    const note = (changes) => {
      Object.assign(values, changes);
      this.#tabs.get(view)?.setAttribute('href', url());
    };
    const write = () => {
      clearTimeout(timer);
      // A link may have been followed whose event has yet to come.
      if (!signal.aborted && location.hash === hash && (timer || stepping) && url() !== hash) {
        history[stepping ? 'pushState' : 'replaceState'](null, '', url());
        hash = location.hash;
      }
      [timer, stepping] = [0, false];
    };
    // Back from a link must find the state in which it was clicked.
    window.addEventListener('click', write, { capture: true, signal });
    note({});
    /** @param {string} name */
    const getAll = (name) => [values[name] ?? ''].flat().map(String).filter(Boolean);
    return {
      root,
      signal,
      status: this.#status,
      get: (name) => getAll(name).at(-1) ?? '',
      getAll,
      set: (changes) => {
        if (signal.aborted) return;
        note(changes);
        clearTimeout(timer);
        timer = setTimeout(write, URL_DELAY_MS);
      },
      step: (changes) => {
        if (signal.aborted) return;
        if (!stepping) write();
        note(changes);
        stepping = true;
        queueMicrotask(write);
      },
      go: (changes) => {
        if (signal.aborted) return;
        write();
        note(changes);
        stepping = true;
        write();
        this.#show();
      },
      onGrowth: (callback) => this.#growth.addEventListener('growth', callback, { signal }),
    };
  }
}

/** @param {View[]} views the first is shown by default */
export function start(views) {
  new Shell(views).run();
}
