// Makes `Date` follow the job's time zone, and give the same answers on both engines. Left alone,
// they differ in their text, in what they parse, and in the hours around a change of the clocks.

import { provide } from "./provide.js";
import { MONTHS, offsetText, pad, WEEKDAYS } from "./time/names.js";
import { parseDate } from "./time/parse.js";
import { fromLocal, JOB_ZONE } from "./time/zone.js";

const NativeDate = Date;
/** @type {any} */
const prototype = Date.prototype;
const { getTime, setTime } = prototype;
const UNITS = ["FullYear", "Month", "Date", "Hours", "Minutes", "Seconds", "Milliseconds"];
const HAS_LOCALES = "Intl" in globalThis;
const clock = new Date(0);

/**
 * A shared Date whose UTC fields are the local fields of `date`.
 * @param {Date} date
 */
function clockAt(date) {
  const millis = getTime.call(date);
  clock.setTime(millis === millis ? millis + JOB_ZONE.offsetAt(millis) : NaN);
  return clock;
}

/** @param {Date} date */
function dateText(date) {
  const local = clockAt(date);
  const year = local.getUTCFullYear();
  const names = `${WEEKDAYS[local.getUTCDay()].slice(0, 3)} ${MONTHS[local.getUTCMonth()].slice(0, 3)}`;
  return `${names} ${pad(local.getUTCDate())} ${year < 0 ? `-${pad(-year, 6)}` : pad(year, 4)}`;
}

/** @param {Date} local */
function minutesAndSeconds(local) {
  return `${pad(local.getUTCMinutes())}:${pad(local.getUTCSeconds())}`;
}

/** @param {Date} date */
function timeText(date) {
  const { offset, name } = JOB_ZONE.periodAt(getTime.call(date));
  const local = clockAt(date);
  return `${pad(local.getUTCHours())}:${minutesAndSeconds(local)} GMT${offsetText(offset)} (${name})`;
}

/** @param {Date} date */
function americanDate(date) {
  const local = clockAt(date);
  return `${local.getUTCMonth() + 1}/${local.getUTCDate()}/${local.getUTCFullYear()}`;
}

/** @param {Date} date */
function americanTime(date) {
  const local = clockAt(date);
  const hour = local.getUTCHours();
  return `${hour % 12 || 12}:${minutesAndSeconds(local)} ${hour < 12 ? "AM" : "PM"}`;
}

/** @param {(date: Date) => string} write */
function textMethod(write) {
  /** @this {Date} */
  return function () {
    return Number.isNaN(getTime.call(this)) ? "Invalid Date" : write(this);
  };
}

/**
 * @param {string} name
 * @param {(date: Date) => string} write
 */
function localeMethod(name, write) {
  const [native, plain] = [prototype[name], textMethod(write)];
  /**
   * @this {Date}
   * @param {object} [options]
   */
  return function (locale = "en-US", options = undefined) {
    if (locale === "en-US" && options === undefined) return plain.call(this);
    if (HAS_LOCALES) return native.call(this, locale, { timeZone: JOB_ZONE.id, ...options });
    throw new Error(
      `${name} takes a locale or options only with --engine v8: use java.text.SimpleDateFormat`,
    );
  };
}

/** @param {string} unit */
function getter(unit) {
  const get = prototype[`getUTC${unit}`];
  if (JOB_ZONE.fixed) return get;
  /** @this {Date} */
  return function () {
    return get.call(clockAt(this));
  };
}

/** @param {string} unit */
function setter(unit) {
  const set = prototype[`setUTC${unit}`];
  if (JOB_ZONE.fixed) return set;
  /**
   * @this {Date}
   * @param {any[]} values
   */
  return function (...values) {
    const numbers = values.map(Number);
    return setTime.call(this, fromLocal(set.apply(clockAt(this), numbers)));
  };
}

/** @param {any[]} values What the constructor was given. */
function timeOf(values) {
  if (values.length === 0) return NativeDate.now();
  if (values.length > 1) return fromLocal(Reflect.apply(NativeDate.UTC, null, values));
  const value = values[0] instanceof String ? String(values[0]) : values[0];
  return typeof value === "string" ? parseDate(value) : value;
}

/**
 * @param {any[]} values
 * @returns {Date | string}
 */
function ZonedDate(...values) {
  if (new.target === ZonedDate) return new NativeDate(timeOf(values));
  return new.target
    ? Reflect.construct(NativeDate, [timeOf(values)], new.target)
    : String(new NativeDate());
}

/** @param {any} intl */
function installFormatDefaults(intl) {
  const Native = intl.DateTimeFormat;
  /** @param {object} [options] */
  function DateTimeFormat(locale = "en-US", options = undefined) {
    return new Native(locale, { timeZone: JOB_ZONE.id, ...options });
  }
  DateTimeFormat.prototype = Native.prototype;
  provide(intl, { DateTimeFormat: Object.setPrototypeOf(DateTimeFormat, Native) });
}

export function installDates() {
  if (HAS_LOCALES) installFormatDefaults(Intl);
  // It takes its zone from the machine, and dukpy lacks it.
  Reflect.deleteProperty(globalThis, "Temporal");
  for (const unit of UNITS) {
    provide(prototype, { [`get${unit}`]: getter(unit), [`set${unit}`]: setter(unit) });
  }
  provide(prototype, {
    constructor: ZonedDate,
    getDay: getter("Day"),
    /** @this {Date} */
    getYear() {
      return this.getFullYear() - 1900;
    },
    /**
     * @this {Date}
     * @param {number} year
     */
    setYear(year) {
      return this.setFullYear(year >= 0 && year < 100 ? 1900 + Number(year) : year);
    },
    /** @this {Date} */
    getTimezoneOffset() {
      return (getTime.call(this) - clockAt(this).getTime()) / 6e4;
    },
    toString: textMethod((date) => `${dateText(date)} ${timeText(date)}`),
    toDateString: textMethod(dateText),
    toTimeString: textMethod(timeText),
    toLocaleString: localeMethod(
      "toLocaleString",
      (date) => `${americanDate(date)}, ${americanTime(date)}`,
    ),
    toLocaleDateString: localeMethod("toLocaleDateString", americanDate),
    toLocaleTimeString: localeMethod("toLocaleTimeString", americanTime),
  });
  ZonedDate.prototype = prototype;
  Object.defineProperty(ZonedDate, "name", { value: "Date" });
  provide(ZonedDate, {
    now: NativeDate.now,
    UTC: NativeDate.UTC,
    parse: (/** @type {any} */ text) => parseDate(String(text)),
  });
  provide(globalThis, { Date: ZonedDate });
}
