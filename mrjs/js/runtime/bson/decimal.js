// IEEE 754 decimal128, in the binary encoding that BSON uses, held as one 128-bit BigInt.

const BIAS = 6176;
const MAX_EXPONENT = 6111;
const DIGITS = 34;
const SIGN = 1n << 127n;
const INFINITY = 0x78n << 120n;
const NOT_A_NUMBER = 0x7cn << 120n;

/**
 * A finite value is digits × 10^exponent. Any other has its name in `special`.
 * @param {bigint} bits
 */
export function decimalParts(bits) {
  const negative = bits >= SIGN;
  const parts = { negative, digits: "0", exponent: 0, special: "" };
  const top = Number((bits >> 122n) & 31n);
  if (top === 31) parts.special = "NaN";
  else if (top === 30) parts.special = negative ? "-Infinity" : "Infinity";
  else if (top >= 24) parts.exponent = Number((bits >> 111n) & 0x3fffn) - BIAS;
  else {
    parts.exponent = Number((bits >> 113n) & 0x3fffn) - BIAS;
    const digits = String(bits & ((1n << 113n) - 1n));
    if (digits.length <= DIGITS) parts.digits = digits;
  }
  return parts;
}

/** @param {bigint} bits */
export function formatDecimal(bits) {
  const { negative, digits, exponent, special } = decimalParts(bits);
  if (special) return special;
  const sign = negative ? "-" : "";
  const magnitude = digits.length - 1 + exponent;
  if (exponent > 0 || magnitude < -6) {
    const fraction = digits.length > 1 ? `.${digits.slice(1)}` : "";
    return `${sign}${digits[0]}${fraction}E${magnitude < 0 ? "" : "+"}${magnitude}`;
  }
  if (exponent === 0) return sign + digits;
  const padded = digits.padStart(1 - exponent, "0");
  return `${sign}${padded.slice(0, exponent)}.${padded.slice(exponent)}`;
}

/**
 * Digits beyond the 34th are rounded, half to even.
 * @param {string} text
 */
export function parseDecimal(text) {
  const sign = text[0] === "-" ? SIGN : 0n;
  if (/^[+-]?nan$/i.test(text)) return NOT_A_NUMBER;
  if (/^[+-]?inf(inity)?$/i.test(text)) return sign | INFINITY;
  const match = /^[+-]?(?=\.?\d)(\d*)\.?(\d*)(?:e([+-]?\d+))?$/i.exec(text);
  if (!match) throw new TypeError(`"${text}" is not a decimal number`);
  let coefficient = BigInt(match[1] + match[2]);
  let exponent = Number(match[3] ?? 0) - match[2].length;
  const length = String(coefficient).length;
  const excess = Math.max(length - DIGITS, -BIAS - exponent);
  if (excess > 0) {
    const unit = 10n ** BigInt(Math.min(excess, length + 1));
    const twice = (coefficient % unit) * 2n;
    coefficient /= unit;
    if (twice > unit || (twice === unit && coefficient % 2n)) coefficient++;
    exponent += excess;
    if (String(coefficient).length > DIGITS)
      [coefficient, exponent] = [coefficient / 10n, exponent + 1];
  }
  if (exponent > MAX_EXPONENT && coefficient) {
    if (String(coefficient).length + exponent - MAX_EXPONENT > DIGITS) {
      throw new RangeError(`${text} is too large for a decimal`);
    }
    coefficient *= 10n ** BigInt(exponent - MAX_EXPONENT);
  }
  return sign | (BigInt(Math.min(exponent, MAX_EXPONENT) + BIAS) << 113n) | coefficient;
}
