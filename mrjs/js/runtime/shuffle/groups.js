// Sorted lines as groups: each key with a cursor over its values.

import { Reader } from "../bson/shapes.js";
import { settings } from "../settings.js";
import { Elements, skipElement } from "./elements.js";
import { LineReader } from "./lines.js";

export class Groups {
  constructor() {
    this.lines = new LineReader();
    this.keys = new Reader();
    this.values = new Elements(this.lines.payload);
    /** @type {any} */
    this.key = null;
    this.bytes = 0;
    this.open = false;
  }

  /** Moves to the next group, past any values that were left unread. */
  advance() {
    const lines = this.lines;
    if (this.open) while (lines.continues()) lines.read();
    this.open = lines.hasLine();
    if (!this.open) return false;
    this.bytes = 0;
    this.readLine();
    this.key = this.values.next(this.keys);
    return true;
  }

  readLine() {
    const { lines, values } = this;
    lines.read();
    values.at = 0;
    values.end = lines.payload.length;
    this.bytes += values.end;
  }

  hasNext() {
    if (this.values.hasNext()) return true;
    this.open &&= this.lines.continues();
    if (!this.open) return false;
    this.readLine();
    this.values.at = skipElement(this.lines.payload, 0);
    return true;
  }

  next() {
    return this.values.next();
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
