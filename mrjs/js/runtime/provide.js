/**
 * Adds properties that `for…in` does not see, and that a script may replace.
 * @param {object} object
 * @param {object} members
 */
export function provide(object, members) {
  for (const [name, value] of Object.entries(members)) {
    Object.defineProperty(object, name, { value, writable: true, configurable: true });
  }
}
