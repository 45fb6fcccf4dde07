// Time zones. Their rules come from js/zones.py, a year at a time.

import { query } from "../host.js";
import { settings } from "../settings.js";

/** @typedef {{start: number, offset: number, saving: number, name: string}} Period */

export const DAY = 864e5;
export const HOUR = 36e5;
const MAX_SPANS = 4096;

export class Zone {
  /**
   * @param {string} id
   * @param {number | null} offset Given for a zone whose clocks never change.
   */
  constructor(id, offset = null) {
    this.id = id;
    /** @type {Period | null} */
    this.fixed = offset === null ? null : { start: -Infinity, offset, saving: 0, name: id };
    this.span = 0;
    /** @type {Map<number, Period[]>} */
    this.spans = new Map();
  }

  exists() {
    return this.fixed !== null || this.periodsAround(0).length > 0;
  }

  /**
   * @param {number} millis
   * @returns {Period[]}
   */
  periodsAround(millis) {
    if (this.fixed) return [this.fixed];
    const known = this.spans.get(Math.floor(millis / this.span));
    if (known) return known;
    const { span, periods } = query("zone", { zone: this.id, millis });
    if (this.spans.size === MAX_SPANS) this.spans.clear();
    this.span = span;
    this.spans.set(Math.floor(millis / span), periods);
    return periods;
  }

  /** @param {number} millis */
  periodAt(millis) {
    if (this.fixed) return this.fixed;
    const periods = this.periodsAround(millis);
    let index = periods.length - 1;
    while (index > 0 && periods[index].start > millis) index--;
    return periods[index];
  }

  /** @param {number} millis */
  offsetAt(millis) {
    return this.periodAt(millis).offset;
  }

  /**
   * The instant at which the clocks show `local`. A time that they skip moves forward.
   * @param {number} local
   * @param {boolean} later Which to take of a time that they show twice.
   */
  instantOf(local, later) {
    if (this.fixed) return local - this.fixed.offset;
    const before = this.offsetAt(local - DAY);
    const after = this.offsetAt(local + DAY);
    if (before === after || this.offsetAt(local - after) !== after) return local - before;
    return later || this.offsetAt(local - before) !== before ? local - after : local - before;
  }
}

export const JOB_ZONE = new Zone(settings.timezone, settings.timezone === "UTC" ? 0 : null);

/**
 * The instant at which the job's clocks show `local`, by JavaScript's rules.
 * @param {number} local
 */
export function fromLocal(local) {
  return local === local ? JOB_ZONE.instantOf(local, false) : NaN;
}
