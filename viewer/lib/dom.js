const DOWNLOAD_START_MS = 60000;

/**
 * Makes an element. Strings become text nodes, so nothing that a program named can become markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} properties a string is the class
 * @param {Child[]} children
 */
export function el(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === 'string' ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children, leaving out the absent ones.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/**
 * @param {string} label
 * @param {() => void} onclick
 */
export function button(label, onclick, title = '') {
  return el('button', { type: 'button', onclick, title }, label);
}

/**
 * @param {string} label
 * @param {[string, string][]} options values and their labels
 * @param {string} value
 * @param {(value: string) => void} onchange
 */
export function choice(label, options, value, onchange) {
  const items = options.map(([key, text]) => el('option', { value: key, selected: key === value }, text));
  const select = el('select', { name: label, onchange: () => onchange(select.value) }, ...items);
  return el('label', {}, label, select);
}

/**
 * A choice as a row of buttons.
 * @param {[string, string][]} options values and their labels
 * @param {string} value
 * @param {(value: string) => void} onchange
 */
export function segments(options, value, onchange) {
  const buttons = options.map(([key, text]) =>
    el('button', { ariaPressed: String(key === value), onclick: () => onchange(key) }, text),
  );
  return el('span', 'segments', ...buttons);
}

/**
 * @param {string} label
 * @param {boolean} checked
 * @param {(checked: boolean) => void} onchange
 */
export function checkbox(label, checked, onchange) {
  const input = el('input', { type: 'checkbox', name: label, checked });
  input.onchange = () => onchange(input.checked);
  return el('label', {}, input, label);
}

/**
 * @param {string} placeholder
 * @param {string} value
 */
export function searchBox(placeholder, value) {
  const input = el('input', {
    type: 'search',
    placeholder,
    ariaLabel: placeholder,
    value,
    spellcheck: false,
  });
  input.addEventListener('keydown', (event) => {
    if (event.key !== 'Escape') return;
    // It hands the keyboard back, and neither clears the text nor closes anything.
    event.preventDefault();
    event.stopPropagation();
    input.blur();
  });
  return input;
}

/** @param {Child[]} children */
export function toolbar(...children) {
  return el('div', 'toolbar', ...children);
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function section(title, ...children) {
  return el('section', {}, el('h2', {}, title), ...children);
}

/** @param {string | null} text */
export function notice(text) {
  return text && el('p', 'notice', text);
}

/** @param {Child[]} children */
export function empty(...children) {
  return el('p', 'empty', ...children);
}

/**
 * A list of labelled values. Those without a value are left out.
 * @param {[string, Child][]} entries
 */
export function facts(entries) {
  const given = entries.filter(([, value]) => value);
  return el('dl', {}, ...given.flatMap(([name, value]) => [el('dt', {}, name), el('dd', {}, value)]));
}

/** @param {string} color */
export function swatch(color) {
  const element = el('span', 'swatch');
  element.style.background = color;
  return element;
}

/**
 * Shows why something failed, unless it was cancelled.
 * @param {Element} element
 * @param {unknown} error
 */
export function showError(element, error) {
  if (error instanceof DOMException && error.name === 'AbortError') return;
  const text = error instanceof Error ? error.message : String(error);
  fill(element, el('p', { className: 'error', role: 'alert' }, text));
}

/**
 * Fills an element with what `make` comes to, with a loading state before and the error if it fails.
 * @template {Element} Target
 * @param {Target} element
 * @param {() => Promise<Child[]>} make
 */
export function load(element, make) {
  const waiting = el('p', 'loading', 'Loading…');
  fill(element, waiting);
  // A later load of the same element takes the loading state away, and with it this one's turn.
  make().then(
    (children) => waiting.parentNode && fill(element, ...children),
    (error) => waiting.parentNode && showError(element, error),
  );
  return element;
}

/**
 * Offers some content as a file.
 * @param {Blob} content
 * @param {string} name
 */
export function download(content, name) {
  const href = URL.createObjectURL(content);
  el('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_START_MS);
}
