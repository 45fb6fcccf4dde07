// The values that a job hands its script: `scope` or `--var`, and the contents of `system.js`.

import { fieldsOf } from "../bson/hints.js";
import { Code } from "../bson/wrappers.js";
import { constant } from "../constants.js";
import { provide } from "../provide.js";
import { globalEval } from "../script/calls.js";

/** @param {any} global */
export function installVariables(global) {
  for (const values of [constant("stored") ?? {}, constant("variables") ?? {}]) {
    for (const name of fieldsOf(values)) {
      const value = values[name];
      if (!(value instanceof Code)) {
        provide(global, { [name]: value });
        continue;
      }
      // Compiled when first used: a broken function that this job never calls does no harm.
      Object.defineProperty(global, name, {
        configurable: true,
        get() {
          provide(global, { [name]: globalEval(`0, ${value.code}`) });
          return global[name];
        },
        set: (replacement) => provide(global, { [name]: replacement }),
      });
    }
  }
}
