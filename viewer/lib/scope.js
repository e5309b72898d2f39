// The controls that choose which allocations a view counts, and how.
import { isReport } from './api.js';
import { button, checkbox, choice, el, segments } from './dom.js';
import { bytes, count, moment, trackedSuffix } from './format.js';
import { windowInputs } from './window.js';

const SCOPE_NAMES = ['pool', 'thread', 'zone', 'node', 'inside', 'through', 'process', 'from', 'to'];

/** @type {Record<string, {label: string, format: (value: number) => string, nothing: string}>} */
const METRICS = {
  peak: { label: 'At the peak', format: bytes, nothing: 'Nothing was live at the peak.' },
  leaked: { label: 'Leaked', format: bytes, nothing: 'Nothing was leaked.' },
  live: { label: 'Live', format: bytes, nothing: 'No block is live.' },
  unfreed: { label: 'Unfreed', format: bytes, nothing: 'Every block was freed.' },
  retained: {
    label: 'Left live',
    format: bytes,
    nothing: 'All that was allocated in the range was freed in it.',
  },
  total: { label: 'Total bytes', format: bytes, nothing: 'Nothing was allocated.' },
  count: { label: 'Count', format: count, nothing: 'Nothing was allocated.' },
  cpu: { label: 'CPU samples', format: count, nothing: 'No CPU sample was taken.' },
};

/**
 * The URL's filters, as the server takes them. One that is repeated chooses what any of its values does.
 * @param {Page} page
 */
export function scopeOf(page) {
  return Object.fromEntries(SCOPE_NAMES.map((name) => [name, page.getAll(name)]));
}

/** @param {Page} page */
export function metricOf(page) {
  const name = Object.hasOwn(METRICS, page.get('metric')) ? page.get('metric') : 'peak';
  return { name, ...METRICS[name] };
}

/** @param {Page} page */
export function metricButtons(page) {
  /** @type {Row} */
  const offered = {
    cpu: page.status.capture.cpu_hz > 0,
    unfreed: page.status.unfreed_differs,
    retained: Boolean(page.get('to')),
  };
  const names = Object.keys(METRICS).filter((name) => (offered[name] ?? true) || name === page.get('metric'));
  /** @type {[string, string][]} */
  const options = names.map((name) => [name, METRICS[name].label]);
  return segments(options, metricOf(page).name, (metric) =>
    page.go({ metric, ...(metric === 'cpu' && { pool: '' }) }),
  );
}

/**
 * The choice of a pool and, once there is one, of more.
 * @param {Page} page
 * @param {string} everything what no choice means
 */
export function poolControls(page, everything = 'all') {
  const chosen = page.getAll('pool');
  /** @type {[string, string][]} */
  const pools = page.status.pools.map((row) => [row.pool, `${row.pool}${trackedSuffix(row)}`]);
  const others = pools.filter(([pool]) => !chosen.includes(pool));
  const isListed = chosen.length === 1 && others.length < pools.length;
  return [
    ...(!chosen.length || isListed
      ? [choice('Pool', [['', everything], ...pools], page.get('pool'), (pool) => page.go({ pool }))]
      : valueChips(page, 'pool')),
    chosen.length > 0 &&
      others.length > 0 &&
      choice('or', [['', '…'], ...others], '', (pool) => page.go({ pool: [...chosen, pool] })),
  ];
}

/**
 * @param {string} label
 * @param {() => void} remove
 */
function chipButton(label, remove) {
  return el(
    'button',
    { className: 'chip', title: `Remove this filter: ${label}`, onclick: remove },
    `✕ ${label}`,
  );
}

/**
 * A chip for each value of a filter that may be repeated.
 * @param {Page} page
 * @param {string} name
 */
function valueChips(page, name) {
  const values = page.getAll(name);
  return values.map((value, i) =>
    chipButton(`${i ? 'or' : name} ${value}`, () => page.go({ [name]: values.filter((v) => v !== value) })),
  );
}

/**
 * A filter that a link has set, with a click to take it off.
 * @param {Page} page
 * @param {string} label
 * @param {string[]} names
 */
export function chip(page, label, ...names) {
  if (!names.some((name) => page.get(name))) return null;
  return chipButton(label, () => page.go(Object.fromEntries(names.map((name) => [name, '']))));
}

/**
 * The same for a filter whose value is ID:LABEL.
 * @param {Page} page
 * @param {string} noun
 * @param {string[]} names
 */
export function identityChip(page, noun, ...names) {
  const value = page.get(names[0]);
  return chip(page, `${noun} ${value.slice(value.indexOf(':') + 1)}`, ...names);
}

/** @param {Page} page */
function windowChip(page) {
  const [from, to] = [Number(page.get('from')), Number(page.get('to')) || page.status.capture.duration_ns];
  return chip(page, `${moment(from)} to ${moment(to)}`, 'from', 'to');
}

/**
 * The filters besides pools. All but the range are set only by links.
 * @param {Page} page
 */
function linkedFilters(page) {
  return [
    ...['thread', 'zone', 'through', 'process'].flatMap((name) => valueChips(page, name)),
    identityChip(page, 'zone', 'node', 'inside'),
    page.get('node') &&
      checkbox('With the zones inside', Boolean(page.get('inside')), (on) =>
        page.go({ inside: on ? 1 : '' }),
      ),
    windowInputs(page, page.go),
    windowChip(page),
  ];
}

/** @param {Page} page */
export function scopeChips(page) {
  return [...valueChips(page, 'pool'), ...linkedFilters(page)];
}

/** @param {Page} page */
export function scopeControls(page) {
  return isReport ? [] : [...poolControls(page), ...linkedFilters(page), refreshButton(page)];
}

/**
 * For views that would jump under the pointer if they followed a running capture by themselves.
 * @param {Page} page
 */
export function refreshButton(page) {
  return page.status.capture.state === 'running' && button('Refresh', () => page.go({}));
}
