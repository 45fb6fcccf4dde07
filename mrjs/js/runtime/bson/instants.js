// BSON dates, which reach further than JavaScript's and are written as ISO text.

import { MONGODB } from "../settings.js";

/** The key under which an otherwise invalid Date keeps milliseconds beyond JavaScript's range. */
export const FAR = Symbol("far");

/** @param {number | bigint} millis */
export function dateFrom(millis) {
  const date = new Date(Number(millis));
  if (Math.abs(Number(millis)) > 8.64e15)
    Object.defineProperty(date, FAR, { value: BigInt(millis) });
  return date;
}

/**
 * @param {any} date
 * @returns {number | bigint}
 */
export function millisOf(date) {
  const millis = date.getTime();
  if (millis === millis) return millis;
  if (date[FAR] !== undefined) return date[FAR];
  if (MONGODB) return 0;
  throw new RangeError("the date is invalid");
}

const ISO =
  /^(\d{4}|[+-]\d{6})-?(\d\d)-?(\d\d)(?:[T ](\d\d)(?::?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)?)?\s?(?:Z|([+-])(\d\d):?(\d\d)?)?)?$/i;
/** The calendar repeats after this many milliseconds, or 400 years. */
const CYCLE = 146097 * 864e5;

/**
 * Reads an ISO 8601 date, in UTC unless it has an offset. Unlike `Date.parse`, this is the same
 * on both engines and refuses the 30th of February.
 * @param {string} text
 */
export function parseInstant(text) {
  const match = ISO.exec(text);
  if (match) {
    const part = (/** @type {number} */ index) => Number(match[index] ?? 0);
    const cycles = Math.floor(part(1) / 400) - 5;
    const day = new Date(Date.UTC(part(1) - cycles * 400, part(2) - 1, part(3)));
    const fits = part(4) < 24 && part(5) < 60 && part(6) < 61 && part(9) < 24 && part(10) < 60;
    if (day.getUTCMonth() === part(2) - 1 && fits) {
      const offset = (match[8] === "-" ? -1 : 1) * (part(9) * 60 + part(10));
      const seconds = (part(4) * 60 + part(5) - offset) * 60 + part(6);
      const millis = Number(`${match[7] ?? ""}000`.slice(0, 3));
      return dateFrom(day.getTime() + cycles * CYCLE + seconds * 1000 + millis);
    }
  }
  throw new RangeError(`"${text}" is not an ISO date such as 2024-01-31T12:00:00Z`);
}

const TWO_DIGITS = Array.from({ length: 100 }, (_, n) => String(n).padStart(2, "0"));
/** @type {Map<number, string>} */
const days = new Map();

/**
 * `toISOString`, several times as fast: scripts ask for it in every record.
 * @param {number} millis
 */
export function formatInstant(millis) {
  const day = Math.floor(millis / 864e5);
  let date = days.get(day);
  if (date === undefined) {
    if (days.size > 20000) days.clear();
    date = new Date(day * 864e5).toISOString().slice(0, -13);
    days.set(day, date);
  }
  const time = (millis - day * 864e5) | 0;
  const hour = TWO_DIGITS[(time / 36e5) | 0];
  const minute = TWO_DIGITS[((time / 6e4) | 0) % 60];
  const second = TWO_DIGITS[((time / 1e3) | 0) % 60];
  return `${date}${hour}:${minute}:${second}.${TWO_DIGITS[((time / 10) | 0) % 100]}${time % 10}Z`;
}
