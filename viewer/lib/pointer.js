// Tooltips, and telling clicks from drags.
import { el, fill } from './dom.js';

const DRAG_PIXELS = 4;
const tooltip = el('div', { className: 'tooltip', role: 'tooltip', hidden: true });

/**
 * What a second click would do after the last one, and the same while that second press is down.
 * @type {{offered?: (() => void) | void, due?: (() => void) | void}}
 */
const doubleClick = {};

// The first click may open a panel, which moves what is under the pointer or covers it. So the second is caught
// wherever it lands, and acts on what the first one hit.
window.addEventListener(
  'mousedown',
  (event) => {
    doubleClick.due = event.detail === 2 ? doubleClick.offered : undefined;
    doubleClick.offered = undefined;
    if (doubleClick.due) event.preventDefault();
  },
  true,
);
window.addEventListener(
  'click',
  (event) => {
    const { due } = doubleClick;
    if (!due) return;
    event.preventDefault();
    event.stopPropagation();
    doubleClick.due = undefined;
    due();
  },
  true,
);

export function hideTooltip() {
  tooltip.hidden = true;
}

/**
 * @param {MouseEvent} event
 * @param {Child[] | null | undefined} children
 */
function showTooltip(event, children) {
  tooltip.hidden = !children;
  if (!children) return;
  fill(tooltip, ...children);
  document.body.append(tooltip);
  const { offsetWidth, offsetHeight } = tooltip;
  const below = event.clientY + 18 + offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - offsetWidth - 6))}px`;
  tooltip.style.top = `${Math.max(0, below ? event.clientY + 18 : event.clientY - offsetHeight - 10)}px`;
}

/**
 * @typedef {object} Gestures All positions are relative to the element.
 * @property {(x: number, y: number) => Child[] | null | undefined} hover gives the tooltip
 * @property {() => void} [leave]
 * @property {(x: number, y: number) => (() => void) | void} [click] may give what a double click does
 * @property {(press: PointerEvent) => (x: number, y: number) => void} [drag] gives what follows the pointer
 * @property {() => void} [drop]
 * @property {(x: number, factor: number) => void} [zoom] by the wheel; a factor below 1 zooms in
 * @property {(pixels: number) => void} [slide] by a sideways wheel
 */

/**
 * @param {HTMLElement} element
 * @param {Gestures} gestures
 */
export function followPointer(element, gestures) {
  /** @type {{event: PointerEvent, x: number, y: number} | null} */
  let press = null;
  /** @type {((x: number, y: number) => void) | undefined} */
  let dragTo;

  element.onpointerdown = (event) => {
    press = { event, x: event.offsetX, y: event.offsetY };
    element.setPointerCapture(event.pointerId);
  };
  element.onpointermove = (event) => {
    const { offsetX: x, offsetY: y } = event;
    if (press && !dragTo && Math.hypot(x - press.x, y - press.y) >= DRAG_PIXELS) {
      dragTo = gestures.drag?.(press.event);
      doubleClick.due = undefined;
    }
    dragTo?.(x, y);
    showTooltip(event, dragTo ? null : gestures.hover(x, y));
  };
  element.onpointerup = (event) => {
    if (dragTo) gestures.drop?.();
    else if (press && event.button === 0 && !doubleClick.due) {
      doubleClick.offered = gestures.click?.(event.offsetX, event.offsetY);
    }
    [press, dragTo] = [null, undefined];
    hideTooltip();
  };
  element.onpointercancel = () => ([press, dragTo] = [null, undefined]);
  element.onpointerleave = () => {
    hideTooltip();
    gestures.leave?.();
  };
  if (gestures.zoom) element.addEventListener('wheel', (event) => wheel(event, gestures), { passive: false });
}

/**
 * @param {WheelEvent} event
 * @param {Gestures} gestures
 */
function wheel(event, gestures) {
  if (event.altKey) return;
  event.preventDefault();
  hideTooltip();
  const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 32;
  const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
  if (sideways) gestures.slide?.((event.deltaX || event.deltaY) * scale);
  else gestures.zoom?.(event.offsetX, Math.exp(event.deltaY * scale * 0.003));
}
