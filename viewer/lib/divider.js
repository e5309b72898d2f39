import { clamp } from './canvas.js';
import { el } from './dom.js';

const [LEAST_PERCENT, KEY_PERCENT] = [10, 5];

/**
 * Two panes side by side, with a divider that the pointer and the arrow keys move. The URL keeps its place.
 * @param {Page} page
 * @param {HTMLElement} left
 * @param {HTMLElement} right
 */
export function split(page, left, right) {
  const divider = el('div', {
    className: 'pane-divider',
    role: 'separator',
    tabIndex: 0,
    title: 'Drag to resize',
  });
  const both = el('div', 'split', left, divider, right);
  /** @param {number} percent the right pane's */
  const resize = (percent) => {
    const width = Math.round(clamp(percent, LEAST_PERCENT, 100 - LEAST_PERCENT));
    Object.assign(right.style, { flex: 'none', width: `${width}%` });
    return width;
  };
  if (Number(page.get('split'))) resize(Number(page.get('split')));
  divider.onpointerdown = (event) => {
    event.preventDefault();
    divider.setPointerCapture(event.pointerId);
  };
  divider.onpointermove = (event) => {
    const { right: edge, width } = both.getBoundingClientRect();
    if (divider.hasPointerCapture(event.pointerId))
      page.set({ split: resize((100 * (edge - event.clientX)) / width) });
  };
  divider.onkeydown = (event) => {
    const change = { ArrowLeft: KEY_PERCENT, ArrowRight: -KEY_PERCENT }[event.key];
    if (!change) return;
    event.stopPropagation();
    page.set({ split: resize((100 * right.offsetWidth) / both.offsetWidth + change) });
  };
  return both;
}
