// The helpers that MongoDB's server gives to scripts.

import { provide } from "../provide.js";

/** @param {any[]} values */
function sum(values) {
  if (values.length === 0) return null;
  let total = values[0];
  for (let i = 1; i < values.length; i++) total += values[i];
  return total;
}

/** @param {any} global */
export function installLibrary(global) {
  provide(global.Array, { sum });
}
