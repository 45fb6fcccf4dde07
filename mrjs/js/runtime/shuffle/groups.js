// Sorted lines as groups: each key with a cursor over its values.

import { readValue } from "../bson/decode.js";
import { Reader } from "../bson/shapes.js";
import { DOCUMENT } from "../bson/tags.js";
import { skipValue } from "../bson/walk.js";
import { settings } from "../settings.js";
import { LineReader } from "./lines.js";

export class Groups {
  constructor() {
    this.lines = new LineReader();
    this.keys = new Reader();
    this.values = new Reader();
    /** @type {any} */
    this.key = null;
    /** The next element of the current line's payload. */
    this.at = 0;
    this.bytes = 0;
    this.open = false;
  }

  /** Moves to the next group, past any values that were left unread. */
  advance() {
    const lines = this.lines;
    if (this.open) while (lines.continues()) lines.read();
    this.open = lines.hasLine();
    if (!this.open) return false;
    lines.read();
    this.at = 0;
    this.bytes = lines.payload.length;
    this.key = this.take(this.keys);
    return true;
  }

  /** @param {Reader} reader */
  take(reader) {
    const payload = this.lines.payload;
    const type = payload.array[this.at];
    const from = this.at + 2;
    this.at = skipValue(payload, type, from);
    return type === DOCUMENT ? reader.document(payload, from) : readValue(payload, type, from);
  }

  hasNext() {
    const lines = this.lines;
    if (this.at < lines.payload.length) return true;
    if (!this.open) return false;
    this.open = lines.continues();
    if (!this.open) return false;
    lines.read();
    this.at = skipValue(lines.payload, lines.payload.array[0], 2);
    this.bytes += lines.payload.length;
    return true;
  }

  next() {
    return this.take(this.values);
  }

  rest() {
    const values = [];
    while (this.hasNext()) {
      values.push(this.next());
      if (this.bytes > settings.memory / 3) {
        throw new RangeError(
          "the group is too large for an array: set _memoryOptimization = true and read vals " +
            "with for…of, add a combine function, or raise --memory",
        );
      }
    }
    return values;
  }
}
