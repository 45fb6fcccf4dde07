// MD5 (RFC 1321), which neither engine has.

import { Bytes } from "../bytes.js";
import { toHex } from "../radix.js";

const SHIFTS = [7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21];
const SINES = Int32Array.from({ length: 64 }, (_, i) => Math.abs(Math.sin(i + 1)) * 2 ** 32);
const START = [0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476];
const message = new Bytes();

/** @param {string} text */
export function hexMd5(text) {
  if (typeof text !== "string") throw new TypeError("hex_md5 takes a string");
  message.length = 0;
  message.text(text);
  const bits = message.length * 8;
  message.byte(128);
  while (message.length % 64 !== 56) message.byte(0);
  message.int64(BigInt(bits));
  const state = Int32Array.from(START);
  for (let at = 0; at < message.length; at += 64) digestBlock(state, at);
  message.length = 0;
  for (const word of state) message.int32(word);
  return toHex(message.content());
}

/**
 * @param {Int32Array} state
 * @param {number} at
 */
function digestBlock(state, at) {
  let [a, b, c, d] = state;
  for (let i = 0; i < 64; i++) {
    let mixed = c ^ (b | ~d);
    let word = 7 * i;
    if (i < 16) [mixed, word] = [(b & c) | (~b & d), i];
    else if (i < 32) [mixed, word] = [(d & b) | (~d & c), 5 * i + 1];
    else if (i < 48) [mixed, word] = [b ^ c ^ d, 3 * i + 5];
    const sum = (a + mixed + SINES[i] + message.view.getInt32(at + (word % 16) * 4, true)) | 0;
    const shift = SHIFTS[(i >> 4) * 4 + (i % 4)];
    [a, d, c, b] = [d, c, b, (b + ((sum << shift) | (sum >>> (32 - shift)))) | 0];
  }
  state[0] += a;
  state[1] += b;
  state[2] += c;
  state[3] += d;
}
