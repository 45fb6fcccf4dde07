// Holds a map task's emits, combines them, and writes them as lines when memory is short.

import { bridge } from "../bridge.js";
import { copied, snapshot } from "../bson/values.js";
import { cursorOver } from "../script/streams.js";
import { settings } from "../settings.js";
import { LineWriter } from "./lines.js";
import { Table } from "./table.js";
import { combinedOnTrial } from "./trial.js";

/** @typedef {import("./table.js").Group} Group */

/**
 * New values are combined this many at a time. The results meet once more, at the flush, so a
 * combiner that shrinks nothing costs linear time. A trial combines only at the flush.
 */
const BATCH = settings.trial ? -1 : 128;

export class Grouper {
  /** @param {import("../script/reducer.js").Reducer | null} combiner */
  constructor(combiner) {
    this.combiner = combiner;
    this.table = new Table();
    this.lines = new LineWriter();
    /** @type {Group[]} */
    this.ripe = [];
    this.combined = { emit: this.keep.bind(this) };
    /** Roughly the heap that the table takes. */
    this.bytes = 0;
    this.budget = settings.memory / (combiner ? 8 : 32);
  }

  /**
   * @param {any} key
   * @param {any} value
   */
  emit(key, value) {
    copied.bytes = 0;
    const copy = snapshot(value);
    const size = copied.bytes;
    const group = this.table.find(key);
    group.bytes += size;
    this.bytes += copied.bytes;
    if (group.values.push(copy) - group.combined === BATCH && this.combiner) this.ripe.push(group);
    // Sloppy scripts share variables between functions, so combine never runs inside map.
    if (this.bytes > this.budget * 2) this.write(false);
  }

  /**
   * Takes an emit from the combiner.
   * @param {any} key
   * @param {any} value
   */
  keep(key, value) {
    copied.bytes = 0;
    const copy = snapshot(value);
    const group = this.table.find(key);
    this.bytes += copied.bytes;
    if (group.combined === group.values.length) group.values.push(copy);
    else group.values.splice(group.combined, 0, copy);
    group.combined++;
  }

  /** Called between calls of the script. */
  settle() {
    while (this.ripe.length > 0) this.combine(/** @type {Group} */ (this.ripe.pop()));
    if (this.bytes > this.budget) this.flush();
  }

  /** @param {Group} group */
  combine(group) {
    const values = group.values.splice(group.combined);
    this.bytes -= group.bytes;
    group.bytes = 0;
    this.combiner?.apply(group.key, cursorOver(values), this.combined);
  }

  flush() {
    if (this.combiner && settings.trial) this.table = combinedOnTrial(this.table, this.combiner);
    else if (this.combiner) this.combineAll();
    this.write(true);
  }

  combineAll() {
    for (const group of this.table.groups.slice()) {
      if (group.values.length < 2) continue;
      group.combined = 0;
      this.combine(group);
    }
  }

  /** @param {boolean} betweenCalls Inside a call, the time that this takes is the script's. */
  write(betweenCalls) {
    const { groups } = this.table;
    this.table = new Table();
    this.ripe.length = this.bytes = 0;
    for (const group of groups) {
      if (betweenCalls) bridge.beat();
      this.lines.group(group.key, group.values);
    }
    this.lines.flush();
  }
}
