// Colours for canvases. The theme's own are the style sheet's variables.

const POOL_COLORS = [
  '#4e8fd6',
  '#f0953a',
  '#4fb286',
  '#e0656b',
  '#a07fd8',
  '#d4b83f',
  '#4db8c9',
  '#dd7fb6',
  '#93b84f',
  '#b08968',
];

/** @type {Map<string, string>} */
const variables = new Map();

export function isDark() {
  return document.documentElement.dataset.theme === 'dark';
}

/** @param {boolean} dark */
export function setDark(dark) {
  document.documentElement.dataset.theme = dark ? 'dark' : 'light';
  variables.clear();
  window.dispatchEvent(new Event('themechange'));
}

/** @param {string} name */
export function theme(name) {
  const value = variables.get(name) ?? getComputedStyle(document.body).getPropertyValue(`--${name}`);
  variables.set(name, value);
  return value;
}

/** @param {number} poolId */
export function poolColor(poolId) {
  return POOL_COLORS[(poolId - 1) % POOL_COLORS.length];
}

/**
 * A steady number from 0 to 1 for a name.
 * @param {string} name
 */
function scatter(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 0) / 2 ** 32;
}

/**
 * The fill and text colours of a named box: the program's colour, or else one that follows from the name.
 * @param {string} name
 * @param {number | null} rgb
 * @param {[number, number]} hues the range to choose from
 */
export function boxColors(name, rgb = null, hues = [0, 360]) {
  if (rgb === null) {
    const hue = hues[0] + scatter(name) * (hues[1] - hues[0]);
    return { fill: isDark() ? `hsl(${hue} 52% 37%)` : `hsl(${hue} 62% 77%)`, text: theme('text') };
  }
  const [red, green, blue] = [(rgb >> 16) & 255, (rgb >> 8) & 255, rgb & 255];
  const bright = 0.3 * red + 0.59 * green + 0.11 * blue > 140;
  return { fill: `rgb(${red} ${green} ${blue})`, text: bright ? '#111' : '#fff' };
}
