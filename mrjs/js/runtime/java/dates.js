// java.util.Date and java.text.SimpleDateFormat.

import { parseDate } from "../time/parse.js";
import { DAY } from "../time/zone.js";
import { dayOf } from "./calendar.js";
import { formatDate } from "./format.js";
import { parseByPattern } from "./parse.js";
import { compile, illegalArgument, javaError } from "./pattern.js";
import { DEFAULT_ZONE, instantIn, TimeZone } from "./timezone.js";

/** @param {any} value A date, or milliseconds as any kind of number. */
function millisFrom(value) {
  const millis = value === null || typeof value === "string" ? NaN : Math.trunc(Number(value));
  if (!(Math.abs(millis) <= 8.64e15)) throw illegalArgument(`${String(value)} is not a date`);
  return millis;
}

/** @param {any[]} values What the constructor was given. */
function timeOf(values) {
  if (values.length === 0) return Date.now();
  if (values.length === 1) {
    const millis = typeof values[0] === "string" ? parseDate(values[0]) : NaN;
    return millis === millis ? millis : millisFrom(values[0]);
  }
  const [year, month, date, hour = 0, minute = 0, second = 0] = values.map(Math.trunc);
  const local = dayOf(1900 + year, month, date) * DAY + ((hour * 60 + minute) * 60 + second) * 1000;
  return instantIn(DEFAULT_ZONE, millisFrom(local));
}

/** It extends Date so that it is stored as one. */
export class JavaDate extends Date {
  /** @param {any[]} values */
  constructor(...values) {
    super(timeOf(values));
  }

  /** @param {Date} other */
  compareTo(other) {
    return Math.sign(this.getTime() - millisFrom(other));
  }

  /** @param {Date} other */
  before(other) {
    return this.compareTo(other) < 0;
  }

  /** @param {Date} other */
  after(other) {
    return this.compareTo(other) > 0;
  }

  /** @param {any} other */
  equals(other) {
    return other instanceof Date && other.getTime() === this.getTime();
  }

  clone() {
    return new JavaDate(this.getTime());
  }

  /** @param {number} year */
  setYear(year) {
    this.setFullYear(1900 + year);
  }

  toString() {
    return new SimpleDateFormat("EEE MMM dd HH:mm:ss zzz yyyy").format(this);
  }

  toGMTString() {
    return formatDate(
      compile("d MMM yyyy HH:mm:ss z"),
      this.getTime(),
      TimeZone.getTimeZone("GMT"),
    );
  }
}

export class SimpleDateFormat {
  constructor(source = "M/d/yy, h:mm a") {
    this.source = String(source);
    this.pattern = compile(this.source);
    this.timeZone = DEFAULT_ZONE;
    this.lenient = true;
  }

  /** @param {any} text */
  parse(text) {
    const millis = parseByPattern(this.pattern, String(text), this.timeZone, this.lenient);
    if (millis === millis) return new JavaDate(millis);
    const hint = text instanceof Date ? ': it is a date already, and its text is in ["$date"]' : "";
    throw javaError(
      "java.text.ParseException",
      `Unparseable date: "${String(text).slice(0, 120)}" does not fit "${this.source}"${hint}`,
    );
  }

  /** @param {any} date */
  format(date) {
    return formatDate(this.pattern, millisFrom(date), this.timeZone);
  }

  /** @param {string} source */
  applyPattern(source) {
    this.pattern = compile(String(source));
    this.source = String(source);
  }

  toPattern() {
    return this.source;
  }

  /** @param {TimeZone} timeZone */
  setTimeZone(timeZone) {
    if (!(timeZone instanceof TimeZone)) {
      throw illegalArgument("setTimeZone takes the result of java.util.TimeZone.getTimeZone(id)");
    }
    this.timeZone = timeZone;
  }

  getTimeZone() {
    return this.timeZone;
  }

  /** @param {boolean} lenient */
  setLenient(lenient) {
    this.lenient = Boolean(lenient);
  }

  isLenient() {
    return this.lenient;
  }
}
