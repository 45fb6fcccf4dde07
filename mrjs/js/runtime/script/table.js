// Results and stored values, grouped by key in memory.

import { KeyIndex } from "../bson/key_index.js";
import { copied, snapshot } from "../bson/values.js";

export class Group {
  /** @param {any} key */
  constructor(key) {
    this.key = key;
    /** @type {any[]} */
    this.values = [];
    /** How many of the values were stored. */
    this.old = 0;
  }
}

export class Table {
  constructor() {
    this.index = new KeyIndex();
    /** @type {Group[]} */
    this.groups = [];
  }

  /**
   * The group for a key, made if need be.
   * @param {any} key
   */
  find(key) {
    const number = this.index.numberOf(key, true);
    if (number === this.groups.length) {
      this.groups.push(new Group(snapshot(key)));
      copied.bytes += 140;
    }
    return this.groups[number];
  }
}
