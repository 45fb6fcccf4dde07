// `--mode reduce`: each result is reduced again with the one that the output holds for its key.

import { readDocument } from "../bson/decode.js";
import { encode } from "../bson/encode.js";
import { HINTS, ownsField } from "../bson/hints.js";
import { NumberInt } from "../bson/numbers.js";
import { sortKey } from "../bson/order.js";
import { copied, isDocument, snapshot } from "../bson/values.js";
import { ask } from "../host.js";
import { MONGODB } from "../settings.js";
import { cursorOver } from "./streams.js";
import { Table } from "./table.js";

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
      if (MONGODB) addServerRecord(table.find(record._id), record);
      else if (ownsField.call(record, "key")) addRecord(table.find(record.key), record);
    }
    for (const { key, values, old } of groups) {
      if (old > 0) this.reducer.apply(key, cursorOver(values), this.under(key));
      else for (const value of values) this.output.emit(key, value);
    }
  }

  /**
   * A result under another key would replace that key's record without having been reduced with it.
   * @param {any} key
   * @returns {import("./calls.js").Target}
   */
  under(key) {
    return {
      emit: (emitted, value) => {
        if (emitted !== key && sortKey(emitted) !== sortKey(key)) {
          throw new Error("with --mode reduce, reduce must emit under the key that it was given");
        }
        this.reduced.emit(emitted, value);
      },
    };
  }
}

/**
 * Undoes what records/output.js did to the value.
 * @param {import("./table.js").Group} group
 * @param {any} record
 */
function addRecord(group, record) {
  const fresh = group.values.at(-1);
  // Only the new value can tell a stored 5 from a stored {value: 5}.
  const hasFields = isDocument(fresh) && !(fresh instanceof RegExp);
  let value = record.value;
  if (hasFields || !ownsField.call(record, "value")) {
    value = record;
    delete value._id;
    if (!hasFields || !ownsField.call(fresh, "key")) delete value.key;
    for (const [name, kept] of [
      ["_id", "_value_id"],
      ["key", "_value_key"],
    ]) {
      if (!ownsField.call(value, kept)) continue;
      value[name] = value[kept];
      delete value[kept];
    }
  }
  group.values.splice(group.old++, 0, value);
}

/**
 * @param {import("./table.js").Group} group
 * @param {any} record
 */
function addServerRecord(group, record) {
  // The stored value must come first, and the server's reducer reverses what it is given.
  group.values.push(record.value);
  group.old++;
  // The key keeps the type that it is stored with.
  const isInt32 = record[HINTS]?.ints?._id !== undefined;
  group.key = isInt32 ? new NumberInt(record._id) : record._id;
}
