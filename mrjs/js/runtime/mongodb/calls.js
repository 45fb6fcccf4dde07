// How MongoDB's own mapReduce calls its functions.

import { leave } from "../script/calls.js";
import { Mapper } from "../script/mapper.js";
import { Reducer } from "../script/reducer.js";

/** @typedef {import("../script/calls.js").Target} Target */

export class ServerMapper extends Mapper {
  /** @param {any} document */
  invoke(document) {
    this.run.call(document);
  }
}

export class ServerReducer extends Reducer {
  /**
   * @param {any} key
   * @param {import("../script/streams.js").Cursor} cursor
   * @param {Target} target
   */
  apply(key, cursor, target) {
    const copy = this.begin(key, null);
    const run = this.run;
    // The server hands over a key's values last first.
    target.emit(key, run(copy, cursor.rest().reverse()));
    leave();
  }
}

/** Passes each reduced value through `finalize`. */
export class Finalizer extends Reducer {
  /**
   * @param {Function} run
   * @param {Target} target
   */
  constructor(run, target) {
    super("finalize", run);
    this.target = target;
  }

  /**
   * @param {any} key
   * @param {any} value
   */
  emit(key, value) {
    const copy = this.begin(key, null);
    const run = this.run;
    this.target.emit(key, run(copy, value));
  }
}
