// Zoom and search for the exported flame graph. Boxes stand in depth-first order.
const MIN_LABELLED_SHARE = 0.01;

const elements = /** @type {NodeListOf<SVGElement>} */ (document.querySelectorAll('.box'));
const boxes = [...elements].map((element) => ({
  element,
  name: element.querySelector('text')?.textContent ?? '',
  depth: Number(element.dataset.depth),
  start: Number(element.dataset.offset),
  value: Number(element.dataset.value),
}));
/** @typedef {(typeof boxes)[number]} Box */

const [root] = boxes;
const search = /** @type {HTMLInputElement} */ (document.getElementById('search'));
const details = /** @type {Element} */ (document.getElementById('details'));
const hint = details.textContent;
let restingText = hint;

/** @param {Box} focus */
function zoom(focus) {
  if (focus.value === 0) return;
  for (const { element, depth, start, value } of boxes) {
    const away = start >= focus.start + focus.value || start + value <= focus.start;
    const above = depth < focus.depth;
    const share = above ? 1 : value / focus.value;
    element.classList.toggle('away', away);
    if (away) continue;
    element.classList.toggle('above', above);
    element.classList.toggle('narrow', share < MIN_LABELLED_SHARE);
    element.setAttribute('x', `${above ? 0 : (100 * (start - focus.start)) / focus.value}%`);
    element.setAttribute('width', `${100 * share}%`);
  }
}

function highlight() {
  const wanted = search.value.trim().toLowerCase();
  let matched = 0;
  let countedUpTo = 0;
  for (const box of boxes) {
    const matches = wanted !== '' && box !== root && box.name.toLowerCase().includes(wanted);
    box.element.classList.toggle('match', matches);
    // A match inside a match is already counted.
    if (matches && box.start >= countedUpTo) {
      matched += box.value;
      countedUpTo = box.start + box.value;
    }
  }
  restingText = wanted ? `Matched: ${((100 * matched) / (root.value || 1)).toFixed(2)}%` : hint;
  details.textContent = restingText;
}

for (const box of boxes) {
  box.element.addEventListener('click', () => zoom(box));
  box.element.addEventListener('mouseenter', () => {
    details.textContent = box.element.querySelector('title')?.textContent ?? '';
  });
  box.element.addEventListener('mouseleave', () => {
    details.textContent = restingText;
  });
}
search.addEventListener('input', highlight);
document.addEventListener('keydown', (event) => {
  if (event.key === 'Escape') {
    zoom(root);
  } else if (event.key === 'f' && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    search.focus();
  }
});
