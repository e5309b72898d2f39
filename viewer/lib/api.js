// Requests to the server or, in an exported report, look-ups in the answers that the file holds.

const embedded = document.getElementById('answers')?.textContent;

/** @type {{all?: Row, untracked?: Row, functions: Row[]} | null} */
const report = embedded ? JSON.parse(embedded) : null;

export const isReport = report !== null;

/** Whether tracked blocks can be counted or left out at will, which a report may not allow. */
export const canChooseTracked = !report || Boolean(report.all && report.untracked);

/** Whether every view leaves tracked blocks out. It stands before the URL's #, so links keep it. */
export const isUntracked = canChooseTracked
  ? Boolean(new URLSearchParams(location.search).get('untracked'))
  : !report?.all;

/** @param {string} question */
function lookUp(question) {
  const answer = (isUntracked ? report?.untracked : report?.all)?.[question];
  if (!answer) throw new Error('This report does not hold that. Open the capture itself.');
  // A report's flame graphs share their functions.
  const frames = answer.frames?.map((/** @type {number} */ index) => report?.functions[index]);
  return frames ? { ...answer, frames } : answer;
}

/**
 * @param {string} path
 * @param {Arguments} values
 */
export function withArguments(path, values) {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value].flat().map((item) => [name, String(item ?? '')]),
  );
  const text = new URLSearchParams(pairs.filter(([, value]) => value !== '')).toString();
  return text ? `${path}?${text}` : path;
}

/**
 * @param {string} url
 * @param {RequestInit} options
 */
export async function request(url, options) {
  const response = await fetch(url, options).catch((error) => {
    const silence = new Error('The server does not answer. Is memprof view still running?');
    throw options.signal?.aborted ? error : silence;
  });
  if (response.status === 414 || response.status === 431) throw new Error('The request is too long.');
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * Aborting the signal closes the connection, which stops the server's work too.
 * @param {string} name
 * @param {Arguments} values
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function ask(name, values = {}, signal = undefined) {
  if (isReport) return lookUp(withArguments(name, values));
  const url = withArguments(`api/${name}`, { ...values, untracked: isUntracked ? 1 : '' });
  return (await request(url, { signal })).json();
}

/**
 * Makes a function that starts `work`, or once more after it if it is under way. Zooming then keeps one
 * request in flight, and the last one is always for the latest view.
 * @param {() => Promise<void>} work
 * @param {(error: unknown) => void} onerror
 */
export function oneAtATime(work, onerror) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await work().catch(onerror);
    }
    running = false;
  };
}

/**
 * Makes a function that gives a new signal and aborts the one it gave before.
 * @param {AbortSignal} parent aborts the latest too
 */
export function superseding(parent) {
  let controller = new AbortController();
  parent.addEventListener('abort', () => controller.abort());
  return () => {
    controller.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
