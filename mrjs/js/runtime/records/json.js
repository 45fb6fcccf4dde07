// Records from JSON text: one object after another, however laid out, or one array of them.

import { Encoder } from "../bson/encode.js";
import { Bytes } from "../bytes.js";
import { ask } from "../host.js";
import { JsonReader } from "../json/read.js";
import { checkSize, InputError, MAX_RECORD_BYTES } from "./input.js";

const [NEWLINE, COMMA, OPEN_ARRAY, CLOSE_ARRAY, OPEN] = [10, 44, 91, 93, 123];

// What may come next. The middle three are inside an array.
const [ANYTHING, RECORDS, FIRST_ITEM, SEPARATOR, ITEM, NOTHING] = [0, 1, 2, 3, 4, 5];

export class JsonInput {
  constructor() {
    /** The text that has not become records yet. */
    this.text = new Bytes();
    this.out = new Encoder();
    this.reader = new JsonReader(this.text, this.out, true);
    /** Where `text` starts in the split. */
    this.offset = 0;
    this.next = ANYTHING;
    /** An unfinished record is tried again once its text has doubled, which keeps time linear. */
    this.retryAt = 0;
  }

  /** @returns {import("./input.js").Batch | null} */
  read() {
    const { text, out, reader } = this;
    const held = text.length;
    ask("read", undefined, text);
    const ended = text.length === held;
    /** @type {{source: Bytes, starts: number[], places: number[]}} */
    const batch = { source: out, starts: [], places: [] };
    if (!ended && text.length < this.retryAt) return batch;

    text.array[text.length] = 0;
    out.length = reader.at = 0;
    while (this.findRecord()) {
      const [start, place] = [out.length, this.offset + reader.at];
      if (!this.transcode(ended)) break;
      batch.starts.push(start);
      batch.places.push(place);
    }
    text.array.copyWithin(0, reader.at, text.length);
    text.length -= reader.at;
    this.offset += reader.at;
    this.retryAt = Math.min(text.length * 2, MAX_RECORD_BYTES + 1);

    if (!ended || batch.starts.length > 0) return batch;
    if (this.next >= FIRST_ITEM && this.next <= ITEM) {
      throw new InputError("the array has no closing ']': is the file cut short?", this.offset - 1);
    }
    return null;
  }

  /** Moves to the opening brace of the next record, or to the end, and says which. */
  findRecord() {
    const reader = this.reader;
    for (; ; reader.at++) {
      const byte = reader.peek();
      const next = this.next;
      if (reader.at === this.text.length) return false;
      if (byte === OPEN && next !== SEPARATOR && next !== NOTHING) return true;
      if (byte === OPEN_ARRAY && next === ANYTHING) this.next = FIRST_ITEM;
      else if (byte === COMMA && next === SEPARATOR) this.next = ITEM;
      else if (byte === CLOSE_ARRAY && (next === FIRST_ITEM || next === SEPARATOR)) {
        this.next = NOTHING;
      } else {
        const trailing = byte === CLOSE_ARRAY && next === ITEM;
        const error = trailing ? reader.trailingComma() : reader.expected(this.wanted());
        throw new InputError(error.message, this.offset + reader.at);
      }
    }
  }

  wanted() {
    if (this.next === SEPARATOR) return "',' or ']'";
    if (this.next === NOTHING) return "the file to end after its array";
    return "a record, which is a JSON object in braces,";
  }

  /**
   * Writes the record that the reader is at, or stays there if the rest of it is yet to come.
   * @param {boolean} ended
   */
  transcode(ended) {
    const reader = this.reader;
    const start = reader.at;
    let whole = true;
    try {
      reader.object(0);
    } catch (error) {
      if (reader.at < this.text.length) throw this.invalid(/** @type {Error} */ (error), start);
      whole = false;
    }
    checkSize(reader.at - start, this.offset + start);
    if (whole) this.next = this.next <= RECORDS ? RECORDS : SEPARATOR;
    else if (ended) throw this.unclosed(start);
    else reader.at = start;
    return whole;
  }

  /**
   * @param {Error} error
   * @param {number} start
   */
  invalid(error, start) {
    const { array } = this.text;
    const { at } = this.reader;
    // The line that starts the next record is not the one to mend.
    if (array[at] === OPEN && array[at - 1] === NEWLINE) return this.unclosed(start);
    return new InputError(error.message, this.offset + at);
  }

  /** @param {number} start */
  unclosed(start) {
    return new InputError("the record has no closing '}': is it cut short?", this.offset + start);
  }
}
