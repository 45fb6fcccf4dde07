// Records from the rows of a CSV or ARFF file, which stores/files/table.py sends as JSON.

import { Encoder } from "../bson/encode.js";
import { ask } from "../host.js";
import { ArffRows } from "./arff.js";
import { CsvRows } from "./csv.js";
import { checkSize, InputError } from "./input.js";

/** A short or sparse row can make a long record, so one batch of rows may make many. */
const BATCH_BYTES = 1 << 20;
const { parse } = JSON;

export class TableInput {
  constructor() {
    this.out = new Encoder();
    /** @type {CsvRows | ArffRows | null} */
    this.format = null;
    /** @type {{layout?: any, rows: any[], places: number[]}} Only the first has the layout. */
    this.held = { rows: [], places: [] };
    this.next = 0;
  }

  /** @returns {import("./input.js").Batch | null} */
  read() {
    if (this.next === this.held.rows.length) {
      const text = ask("read");
      if (text.length === 0) return null;
      this.held = parse(text.toString());
      this.next = 0;
    }
    const { out, held } = this;
    /** @type {{source: Encoder, starts: number[], places: number[]}} */
    const batch = { source: out, starts: [], places: [] };
    out.length = 0;
    while (this.next < held.rows.length && out.length < BATCH_BYTES) {
      const place = held.places[this.next];
      const start = out.open();
      if (this.write(held.rows[this.next++], place)) {
        out.close(start);
        checkSize(out.length - start, place);
        batch.starts.push(start);
        batch.places.push(place);
      } else {
        out.length = start;
      }
    }
    return batch;
  }

  /**
   * Writes a row's fields, and says whether it is a record.
   * @param {any} row
   * @param {number} place
   */
  write(row, place) {
    try {
      const { layout } = this.held;
      this.format ??= layout.attributes ? new ArffRows(layout.attributes) : new CsvRows(layout);
      return this.format.write(this.out, row);
    } catch (error) {
      throw error instanceof SyntaxError ? new InputError(error.message, place) : error;
    }
  }
}
