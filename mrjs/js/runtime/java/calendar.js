// Java's calendar for the United States: Julian until October 1582, with weeks that start on
// Sunday and a first week that holds the 1st. Days are counted from 1970, and months from 0.

import { DAY, HOUR } from "../time/zone.js";

const { floor } = Math;
const FIRST_GREGORIAN_DAY = -141427;

/**
 * The month and the date may be out of range, and then carry over.
 * @param {number} year
 * @param {number} month
 * @param {number} date
 */
export function dayOf(year, month, date) {
  // Years start in March here, which puts the leap day last.
  const years = year + floor((month - 2) / 12);
  const months = year * 12 + month - 2 - years * 12;
  const julian = years * 365 + floor(years / 4) + floor((153 * months + 2) / 5) + date - 719471;
  const gregorian = julian + 2 - floor(years / 100) + floor(years / 400);
  return gregorian >= FIRST_GREGORIAN_DAY ? gregorian : julian;
}

/**
 * From 0 for Sunday.
 * @param {number} day
 */
export function weekdayOf(day) {
  return (((day + 4) % 7) + 7) % 7;
}

/**
 * A day by its week, in the month or year that starts on the day `first`.
 * @param {number} first
 * @param {number} week
 * @param {number} weekday
 */
export function dayInWeek(first, week, weekday) {
  return first - weekdayOf(first) + (week - 1) * 7 + weekday;
}

/** @param {number} day */
function dateOf(day) {
  const centuries = floor((4 * (day + 719468) + 3) / 146097);
  const days =
    day + 719470 + (day >= FIRST_GREGORIAN_DAY ? centuries - floor(centuries / 4) - 2 : 0);
  const years = floor((4 * days + 3) / 1461);
  const rest = days - floor((1461 * years) / 4);
  const months = floor((5 * rest + 2) / 153);
  return [
    years + (months >= 10 ? 1 : 0),
    (months + 2) % 12,
    rest - floor((153 * months + 2) / 5) + 1,
  ];
}

/**
 * The fields of a local time, under their pattern letters. Those that have names count from 0.
 * @param {number} local
 * @returns {Record<string, number>}
 */
export function fieldsAt(local) {
  const day = floor(local / DAY);
  const time = local - day * DAY;
  const [year, month, date] = dateOf(day);
  const weekday = weekdayOf(day);
  const saturday = day - weekday + 6;
  const weekYear = month === 11 && date - weekday + 6 > 31 ? year + 1 : year;
  const hour = floor(time / HOUR);
  return {
    G: year > 0 ? 1 : 0,
    y: year > 0 ? year : 1 - year,
    Y: weekYear,
    M: month,
    w: floor((saturday - dayOf(weekYear, 0, 1)) / 7) + 1,
    W: floor((saturday - dayOf(year, month, 1)) / 7) + 1,
    D: day - dayOf(year, 0, 1) + 1,
    d: date,
    F: floor((date - 1) / 7) + 1,
    E: weekday,
    a: hour < 12 ? 0 : 1,
    H: hour,
    K: hour % 12,
    m: floor(time / 6e4) % 60,
    s: floor(time / 1e3) % 60,
    S: time % 1e3,
  };
}
