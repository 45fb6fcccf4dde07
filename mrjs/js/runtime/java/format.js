// Writes a date by a pattern.

import { offsetText, pad } from "../time/names.js";
import { fieldsAt } from "./calendar.js";
import { zoneName } from "./timezone.js";

/** @type {Record<string, number>} What these letters write in place of 0. */
export const ZERO_AS = { k: 24, h: 12, u: 7 };

/**
 * @param {import("./pattern.js").Part} part
 * @param {number} value
 */
function writeField({ letter, field, count, names }, value) {
  if (names) return names[count >= 4 ? 0 : 1][value];
  if (field === "M") return pad(value + 1, count);
  if (count === 2 && (field === "y" || field === "Y")) return pad(value % 100);
  return pad(value || (ZERO_AS[letter] ?? 0), count);
}

/**
 * @param {import("./pattern.js").Part} part
 * @param {number} offset
 */
function writeOffset({ letter, count }, offset) {
  if (letter === "Z") return offsetText(offset);
  if (offset === 0) return "Z";
  return count === 1 ? offsetText(offset).slice(0, 3) : offsetText(offset, count === 3 ? ":" : "");
}

/**
 * @param {import("./pattern.js").Pattern} pattern
 * @param {number} millis
 * @param {import("./timezone.js").TimeZone} timeZone
 */
export function formatDate(pattern, millis, timeZone) {
  const offset = timeZone.getOffset(millis);
  const fields = fieldsAt(millis + offset);
  let text = "";
  for (const part of pattern.parts) {
    if (part.letter === "") text += part.text;
    else if (part.letter === "z") text += zoneName(timeZone.zone.periodAt(millis), part.count >= 4);
    else if (part.field === "z") text += writeOffset(part, offset);
    else text += writeField(part, fields[part.field]);
  }
  return text;
}
