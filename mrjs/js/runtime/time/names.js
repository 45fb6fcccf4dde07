// The English words and the digits that dates are written with.

export const MONTHS =
  "January February March April May June July August September October November December".split(
    " ",
  );
export const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

/**
 * @param {number} value
 * @param {number} width
 */
export function pad(value, width = 2) {
  return String(value).padStart(width, "0");
}

/**
 * An offset from UTC, such as +0530.
 * @param {number} offset In milliseconds.
 */
export function offsetText(offset, separator = "") {
  const minutes = Math.floor(Math.abs(offset) / 6e4);
  return (offset < 0 ? "-" : "+") + pad(Math.floor(minutes / 60)) + separator + pad(minutes % 60);
}
