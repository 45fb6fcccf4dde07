// `Date.parse`. Beyond ISO 8601 each engine guesses in its own way; these are V8's guesses.

import { MONTHS } from "./names.js";
import { fromLocal, HOUR } from "./zone.js";

const { UTC } = Date;
const ISO =
  /^(\d{4}|[+-]\d{6})(?:-(\d\d)(?:-(\d\d))?)?(?:T(\d\d):(\d\d)(?::(\d\d)(?:\.(\d+))?)?(Z|[+-](?:[01]\d|2[0-3]):?[0-5]\d)?)?$/i;
const CLOCK = /(?<![\d:+-])(\d+):(\d+)(?::(\d+)(?:\.(\d+))?)?(?:\s*([ap])m\b)?/;
const OFFSET = /(?:(?<![a-z])(?:gmt|utc?|z)|@)\s*([+-](?:\d\d?:\d\d|\d{1,4}))/;
/** @type {Map<string, number>} Hours east of UTC. */
const ZONES = new Map(
  Object.entries({
    z: 0,
    ut: 0,
    utc: 0,
    gmt: 0,
    edt: -4,
    est: -5,
    cdt: -5,
    cst: -6,
    mdt: -6,
    mst: -7,
    pdt: -7,
    pst: -8,
  }),
);
const MONTH_PREFIXES = MONTHS.map((name) => name.slice(0, 3).toLowerCase());
/** The milliseconds in 400 years, after which the calendar repeats. */
const CYCLE = 146097 * 864e5;

/** @param {string} text Such as +5, -0330 or +05:30. */
function offsetOf(text) {
  const digits = text.slice(1).replace(":", "");
  const value = Number(digits);
  const hours = digits.length > 2 ? Math.floor(value / 100) + (value % 100) / 60 : value;
  return Math.round(hours * HOUR) * (text[0] === "-" ? -1 : 1);
}

/**
 * @param {number[]} date The year, the month from 1, and the day.
 * @param {(string | undefined)[]} time Hours, minutes, seconds and their decimals.
 * @param {number | undefined} offset Undefined for the job's zone.
 */
function instant([year, month, day], time, offset) {
  const [hour, minute, second] = [+(time[0] ?? 0), +(time[1] ?? 0), +(time[2] ?? 0)];
  const millis = time[3] === undefined ? 0 : +`${time[3]}00`.slice(0, 3);
  const clock = ((hour * 60 + minute) * 60 + second) * 1000 + millis;
  if (!(month >= 1 && month <= 12 && day >= 1 && day <= 31)) return NaN;
  if (minute > 59 || second > 59 || clock > 24 * HOUR) return NaN;
  // Date.UTC takes the years below 100 for the 1900s.
  const cycles = year >= 0 && year < 100 ? 1 : 0;
  const local = UTC(year + cycles * 400, month - 1, day) - cycles * CYCLE + clock;
  const result = offset === undefined ? fromLocal(local) : local - offset;
  return Math.abs(result) <= 8.64e15 ? result : NaN;
}

/**
 * @param {string[]} digits
 * @param {number} month 0 unless the text names it.
 */
function arrange(digits, month) {
  const [first, second = 1, third = 1] = digits.map(Number);
  const startsWithYear = first < 1 || first > 31;
  let date = startsWithYear ? [first, second, third] : [third, first, second];
  if (month) date = startsWithYear ? [first, month, second] : [second, month, first];
  if (date[0] < 100) date[0] += date[0] < 50 ? 2000 : 1900;
  return date;
}

/** @param {string} text */
function parseLoosely(text) {
  let rest = text.toLowerCase().replace(/\([^()]*\)?/g, " ");
  const clock = CLOCK.exec(rest);
  const time = clock ? clock.slice(1, 5) : [];
  if (clock) {
    rest = rest.replace(CLOCK, "@");
    if (clock[5]) {
      if (+time[0] > 12) return NaN;
      time[0] = String((+time[0] % 12) + (clock[5] === "p" ? 12 : 0));
    }
  }
  const zone = OFFSET.exec(rest);
  let offset = zone ? offsetOf(zone[1]) : undefined;
  let month = 0;
  const digits = [];
  for (const token of rest.replace(OFFSET, " ").match(/\d+|[a-z\u0080-\uffff]+|[+:]/g) ?? []) {
    const named = MONTH_PREFIXES.indexOf(token.slice(0, 3)) + 1;
    if (/^\d/.test(token)) digits.push(token);
    else if (named) month = named;
    else if (ZONES.has(token) && (clock || digits.length))
      offset ??= Number(ZONES.get(token)) * HOUR;
    // Words before the first number, such as the day of the week, mean nothing.
    else if (digits.length) return NaN;
  }
  if (digits.length === 0 || digits.length > 3) return NaN;
  return instant(arrange(digits, month), time, offset);
}

/** @param {string} text */
export function parseDate(text) {
  const iso = ISO.exec(text);
  if (!iso) return text.length > 1000 ? NaN : parseLoosely(text);
  const zone = iso[4] === undefined ? "Z" : iso[8];
  const offset = zone === undefined ? undefined : zone.length === 1 ? 0 : offsetOf(zone);
  return instant([+iso[1], +(iso[2] ?? 1), +(iso[3] ?? 1)], iso.slice(4, 8), offset);
}
