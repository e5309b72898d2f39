import { request } from '../lib/api.js';
import { button, el, fill, showError } from '../lib/dom.js';
import { link } from '../lib/links.js';

/**
 * Takes a snapshot of a running program. It is hidden once the program has ended.
 * @param {Page} page
 * @param {() => void} [ontaken]
 */
export function snapshotButton(page, ontaken = undefined) {
  const outcome = el('span', { className: 'dim', role: 'status' });
  const take = async () => {
    start.disabled = true;
    fill(outcome, 'Scanning…');
    try {
      // The server wants this header, which a page of another site cannot send.
      const answer = await request('action/snapshot', {
        method: 'POST',
        headers: { 'X-Memprof-Action': '1' },
      });
      fill(outcome, link(`Holders of ${await answer.json()}`, 'holders'));
      ontaken?.();
    } catch (error) {
      showError(outcome, error);
    }
    start.disabled = false;
  };
  const start = button('Take snapshot', take, 'Pauses the program for a moment, and scans a copy of it');
  const element = el('span', 'controls', start, outcome);
  const adapt = () => (element.hidden = page.status.capture.state !== 'running');
  page.onGrowth(adapt);
  adapt();
  return element;
}
