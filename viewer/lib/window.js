// Windows as the commands take them: 2.5s, -5m, 14:05, frame:120 or a mark.
import { ask, isReport } from './api.js';
import { el } from './dom.js';

const HELP = 'A time such as 2.5s, -5m, 14:05 or 2027-01-03T14:05, frame:120, or a mark such as load#2';

/** @param {string} text */
const isNanoseconds = (text) => /^\d*$/.test(text);

/**
 * In nanoseconds, with '' for a side that is open.
 * @param {string} from
 * @param {string} to
 * @param {AbortSignal} signal
 * @returns {Promise<{from: number | '', to: number | ''}>}
 */
async function resolve(from, to, signal) {
  const answer = await ask('window', { from, to }, signal);
  return { from: answer.from || '', to: answer.to || '' };
}

/** @param {string} text of a URL, where a bare number is in nanoseconds */
const withUnit = (text) => (text && isNanoseconds(text) ? `${text}ns` : text);

/**
 * Turns the `from` and `to` of a URL that somebody typed into nanoseconds.
 * @param {Page} page
 */
export async function resolveWindow(page) {
  const [from, to] = [page.get('from'), page.get('to')];
  if (!isNanoseconds(from + to)) page.set(await resolve(withUnit(from), withUnit(to), page.signal));
}

/**
 * Two boxes, which Enter sends. An empty one leaves its side as the URL has it.
 * @param {Page} page
 * @param {(window: {from: number | '', to: number | ''}) => void} onchoose
 */
export function windowInputs(page, onchoose) {
  const inputs = ['From', 'To'].map((label) =>
    el('input', { name: label.toLowerCase(), placeholder: label, ariaLabel: label, title: HELP, size: 6 }),
  );
  for (const input of inputs) {
    input.oninput = () => inputs.forEach((each) => each.setCustomValidity(''));
    input.onkeydown = (event) => {
      if (event.key !== 'Enter') return;
      const [from, to] = inputs.map((each) => each.value.trim() || withUnit(page.get(each.name)));
      resolve(from, to, page.signal).then(onchoose, (error) => {
        input.setCustomValidity(error.message);
        input.reportValidity();
      });
    };
  }
  return !isReport && el('span', 'segments', ...inputs);
}
