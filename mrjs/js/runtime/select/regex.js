// MongoDB's regular expressions are PCRE. This respells one so that JavaScript reads it alike.

import { unsupported } from "./paths.js";

const SPACE = "\\t-\\r ";
const NOT_SPACE = "\\0-\\x08\\x0e-\\x1f!-\\u{10ffff}";
const [START, END, LAST_LINE_END] = ["(?<![^])", "(?![^])", "(?=\\n?(?![^]))"];
const ANCHORS = new Map([
  ["\\A", START],
  ["\\z", END],
  ["\\Z", LAST_LINE_END],
]);
const ESCAPE = String.raw`\\Q[^]*?(?:\\E|$)|\\[pPx]\{[^}]*\}|\\[^]`;
const CLASS = String.raw`\[\^?\]?(?:${ESCAPE}|[^\]\\])*\]`;
const TOKEN = new RegExp(String.raw`${ESCAPE}|${CLASS}|\{\d*,?\d*\}|\(\?P<|[^]`, "uy");
const IN_CLASS = new RegExp(String.raw`${ESCAPE}|\[:\^?\w+:|[[\]]`, "gu");

/**
 * @param {string} pattern
 * @param {string} options
 */
export function compileRegex(pattern, options) {
  const unknown = /[^imsux]/.exec(options);
  if (unknown) throw new Error(`${unknown[0]} is not an option of a regular expression`);
  const inline = /^\(\?([imsx]+)\)/.exec(pattern);
  const flags = options + (inline?.[1] ?? "");
  try {
    const source = translate(pattern.slice(inline?.[0].length), flags);
    return new RegExp(source, flags.includes("i") ? "iu" : "u");
  } catch {
    throw unsupported(`the regular expression /${pattern}/ is invalid, or has syntax that`);
  }
}

/**
 * @param {string} pattern
 * @param {string} flags
 */
function translate(pattern, flags) {
  let source = "";
  for (let at = 0; at < pattern.length; ) {
    TOKEN.lastIndex = at;
    const token = /** @type {RegExpExecArray} */ (TOKEN.exec(pattern))[0];
    at += token.length;
    if (flags.includes("x") && token === "#") at = `${pattern}\n`.indexOf("\n", at);
    else if (!(flags.includes("x") && /^[\t-\r ]$/.test(token))) source += respell(token, flags);
  }
  return source;
}

/**
 * @param {string} token
 * @param {string} flags
 */
function respell(token, flags) {
  if (token === ".") return flags.includes("s") ? "[^]" : "[^\\n]";
  if (token === "^") return flags.includes("m") ? "(?:^|(?<=\\n)(?=[^]))" : "^";
  if (token === "$") return flags.includes("m") ? "(?![^\\n])" : LAST_LINE_END;
  if (token === "(?P<") return "(?<";
  if (token === "\\s" || token === "\\S") return `[${respellEscape(token, flags)}]`;
  if (token[0] === "\\" && token.length > 1)
    return ANCHORS.get(token) ?? respellEscape(token, flags);
  if (/^([{}\]]|\{,?\})$/.test(token)) return literal(token);
  if (token[0] !== "[" || token.length === 1) return token;
  const members = token.slice(1, -1).replace(IN_CLASS, (member) => {
    if (member.startsWith("[:")) throw new SyntaxError("a POSIX class");
    return member[0] === "\\" ? respellEscape(member, flags) : literal(member);
  });
  if (members === "" || members === "^") throw new SyntaxError("an open class");
  return `[${members}]`;
}

/**
 * @param {string} token
 * @param {string} flags
 */
function respellEscape(token, flags) {
  const letter = token[1];
  if (letter === "s") return SPACE;
  if (letter === "S") return NOT_SPACE;
  if (letter === "Q") return literal(token.slice(2).replace(/\\E$/, ""));
  if (letter === "x" && token.length > 2) return `\\u${token.slice(2)}`;
  // JavaScript would accept these, with another meaning.
  if (/[uv]/.test(letter) || (/[pP]/.test(letter) && flags.includes("i")))
    throw new SyntaxError(token);
  return /[A-Za-z\d]/.test(letter) ? token : literal(token.slice(1));
}

/** @param {string} text */
function literal(text) {
  return Array.from(text, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`).join("");
}
