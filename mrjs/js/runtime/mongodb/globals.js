// The values that a job hands its script: `scope` or `--var`, and the contents of `system.js`.

import { fieldsOf } from "../bson/hints.js";
import { isDocument } from "../bson/values.js";
import { Code } from "../bson/wrappers.js";
import { constant } from "../constants.js";
import { provide } from "../provide.js";
import { globalEval } from "../script/calls.js";

/** @param {any} global */
export function installVariables(global) {
  // As on the server, `system.js` wins where both have a name.
  for (const values of [constant("variables") ?? {}, constant("stored") ?? {}]) {
    for (const name of fieldsOf(values)) {
      provide(global, { [name]: values[name] });
      compileLazily(global, name);
    }
  }
}

/**
 * Turns code at any depth into a function when it is first used: a broken function that this job
 * never calls does no harm.
 * @param {any} holder
 * @param {string} name
 */
function compileLazily(holder, name) {
  const value = holder[name];
  if (value instanceof Code) {
    const set = (/** @type {any} */ replacement) => provide(holder, { [name]: replacement });
    Object.defineProperty(holder, name, {
      get() {
        set(globalEval(`0, ${value.code}`));
        return holder[name];
      },
      set,
    });
  } else if (isDocument(value) || Array.isArray(value)) {
    for (const field of Object.keys(value)) compileLazily(value, field);
  }
}
