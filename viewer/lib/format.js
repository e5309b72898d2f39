const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];

/** @type {[number, string][]} */
const TIME_UNITS = [
  [1e9, 's'],
  [1e6, 'ms'],
  [1e3, 'µs'],
  [1, 'ns'],
];

/** @param {number} value */
function threeDigits(value) {
  const size = Math.abs(value);
  return value.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

/** @param {number} ns */
function timeUnit(ns) {
  return TIME_UNITS.find(([size]) => Math.abs(ns) >= size) ?? [1, 'ns'];
}

/** @param {number} value */
export function bytes(value) {
  const power = Math.floor(Math.log2(Math.max(Math.abs(value), 1)) / 10);
  return power ? `${threeDigits(value / 1024 ** power)} ${BYTE_UNITS[power]}` : `${Math.round(value)} B`;
}

/** @param {number} value */
export function count(value) {
  return value.toLocaleString('en-US', { maximumFractionDigits: 3 });
}

/**
 * @param {number} value
 * @param {string} noun in the singular
 */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
}

/**
 * Makes a format for changes, which have a sign.
 * @param {(value: number) => string} format
 */
export function signed(format) {
  return (/** @type {number} */ value) => `${value > 0 ? '+' : ''}${format(value)}`;
}

/** @param {Row} row with `bytes` and `blocks` */
export function amount(row) {
  return `${bytes(row.bytes)} in ${counted(row.blocks, 'block')}`;
}

/** @param {number} ns */
export function duration(ns) {
  const [size, unit] = timeUnit(ns);
  return size === 1 ? `${Math.round(ns)} ns` : `${threeDigits(ns / size)} ${unit}`;
}

/**
 * A moment, with digits enough to tell it from one that is `precisionNs` away.
 * @param {number} ns
 */
export function moment(ns, precisionNs = 1000) {
  if (ns === 0) return '0';
  const [size, unit] = timeUnit(ns);
  const digits = Math.max(0, Math.ceil(Math.log10(size / Math.max(precisionNs, 1)) - 1e-9));
  return `${(ns / size).toFixed(digits)} ${unit}`;
}

/** @param {number} fraction */
export function percent(fraction) {
  return `${(fraction * 100).toFixed(1)}%`;
}

/**
 * A source location by its file's name alone.
 * @param {Row} row with `file` and `line`
 */
export function sourceLine({ file, line }) {
  return file ? `${file.slice(file.lastIndexOf('/') + 1)}${line ? `:${line}` : ''}` : '';
}

/**
 * What follows the name of a pool or site with blocks of the program's own allocator.
 * @param {Row} row whose `tracked` is 'some' if only part of it is
 */
export function trackedSuffix({ tracked }) {
  return tracked === 'some' ? ' (partly tracked)' : tracked ? ' (tracked)' : '';
}
