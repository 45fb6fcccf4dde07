// `--mode reduce`: each result is reduced again with the one that the output holds for its key.

import { readDocument } from "../bson/decode.js";
import { encode } from "../bson/encode.js";
import { HINTS } from "../bson/hints.js";
import { NumberInt } from "../bson/numbers.js";
import { copied, snapshot } from "../bson/values.js";
import { ask } from "../host.js";
import { MONGODB } from "../settings.js";
import { Table } from "../shuffle/table.js";
import { cursorOver } from "./streams.js";

const MAX_KEYS = 2000;
const MAX_BYTES = 4 << 20;

export class StoredReducer {
  /**
   * @param {import("./reducer.js").Reducer} reducer
   * @param {import("./calls.js").Target} reduced Takes what `reducer` gives.
   * @param {import("./calls.js").Target} output Takes results whose key is new.
   */
  constructor(reducer, reduced, output) {
    this.reducer = reducer;
    this.reduced = reduced;
    this.output = output;
    this.table = new Table();
    this.bytes = 0;
  }

  /**
   * @param {any} key
   * @param {any} value
   */
  emit(key, value) {
    copied.bytes = 0;
    const copy = snapshot(value);
    this.table.find(key).values.push(copy);
    this.bytes += copied.bytes;
  }

  settle() {
    if (this.table.groups.length >= MAX_KEYS || this.bytes > MAX_BYTES) this.flush();
  }

  flush() {
    const table = this.table;
    const groups = table.groups.slice();
    [this.table, this.bytes] = [new Table(), 0];
    if (groups.length === 0) return;
    const stored = ask("stored", encode({ keys: groups.map((group) => group.key) }).content());
    for (let at = 0; at < stored.length; at += stored.view.getInt32(at, true)) {
      const record = readDocument(stored, at);
      const group = table.find(record._id);
      // The stored value must come first, and the server's reducer reverses what it is given.
      group.values.splice(MONGODB ? group.values.length : group.combined, 0, record.value);
      group.combined++;
      // The key keeps the type that it is stored with.
      const isInt32 = record[HINTS]?.ints?._id !== undefined;
      if (MONGODB) group.key = isInt32 ? new NumberInt(record._id) : record._id;
    }
    for (const { key, values, combined } of groups) {
      if (combined > 0) this.reducer.apply(key, cursorOver(values), this.reduced);
      else for (const value of values) this.output.emit(key, value);
    }
  }
}
