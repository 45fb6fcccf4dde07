// Emitted values, grouped by key in memory. No string is built for an emit.

import { fieldsOf, HINTS, ownsField } from "../bson/hints.js";
import { millisOf } from "../bson/instants.js";
import { asDouble, sortKey } from "../bson/order.js";
import { checkDepth, copied, resolve, snapshot } from "../bson/values.js";
import { BSONSymbol, ObjectId, Wrapper } from "../bson/wrappers.js";
import { MONGODB } from "../settings.js";

export class Group {
  /**
   * @param {any} key
   * @param {any[] | null} tokens
   * @param {Group | undefined} next Another group with the same hash.
   */
  constructor(key, tokens, next) {
    this.key = key;
    this.tokens = tokens;
    this.next = next;
    /** @type {any[]} */
    this.values = [];
    /** How many of the first values came from the combiner. */
    this.combined = 0;
    /** Roughly the heap that the other values take. */
    this.bytes = 0;
  }
}

// A key is flattened to primitives and these marks. Equal keys give identical lists.
const [OPEN, OPEN_ARRAY, CLOSE, DATE, OBJECT_ID, OTHER, NAN] = Array.from(
  { length: 7 },
  () => ({}),
);
/** @type {any[]} */
const tokens = [];
let count = 0;
let hash = 0;
const double = new Float64Array(1);
const halves = new Int32Array(double.buffer);

/** @param {string} text */
function addText(text) {
  let mixed = hash;
  for (let i = 0; i < text.length; i++) mixed = Math.imul(mixed ^ text.charCodeAt(i), 0x01000193);
  hash = mixed;
  tokens[count++] = text;
}

/** @param {number} number */
function addNumber(number) {
  const isNan = number !== number;
  double[0] = isNan ? 0 : number + 0;
  const mixed = Math.imul(hash ^ halves[1], 0x9e3779b1);
  hash = Math.imul(mixed ^ (mixed >>> 15) ^ halves[0], 0x85ebca6b);
  tokens[count++] = isNan ? NAN : number;
}

/**
 * @param {any} value
 * @param {number} depth
 * @returns {void}
 */
function flatten(value, depth) {
  if (typeof value === "string") return addText(value);
  if (typeof value === "number") return addNumber(value);
  if (typeof value === "bigint") return addRare(value);
  if (value === null || (typeof value !== "object" && typeof value !== "function")) {
    // Inside a key, the server tells undefined from null.
    tokens[count++] = MONGODB && depth > 0 ? value : (value ?? null);
    hash = (hash * 3 + (value ? 1 : 2)) | 0;
    return;
  }
  const object = resolve(value);
  if (object instanceof Wrapper) return addRare(object);
  if (typeof object !== "object" || object === null) return flatten(object, depth);
  if (object instanceof Date) {
    const millis = millisOf(object);
    if (typeof millis === "bigint") return addRare(object);
    tokens[count++] = DATE;
    return addNumber(millis);
  }
  checkDepth(depth);
  tokens[count++] = Array.isArray(object) ? OPEN_ARRAY : OPEN;
  if (Array.isArray(object)) {
    for (let i = 0; i < object.length; i++) flatten(object[i], depth + 1);
  } else if (object[HINTS]?.order) {
    for (const name of fieldsOf(object)) addField(name, object[name], depth);
  } else {
    for (const name in object)
      if (ownsField.call(object, name)) addField(name, object[name], depth);
  }
  tokens[count++] = CLOSE;
}

/**
 * @param {string} name
 * @param {any} value
 * @param {number} depth
 */
function addField(name, value, depth) {
  addText(name);
  flatten(value, depth + 1);
}

/** @param {any} value */
function addRare(value) {
  if (value instanceof BSONSymbol) return addText(value.value);
  const number = asDouble(value);
  if (number !== undefined) return addNumber(number);
  tokens[count++] = value instanceof ObjectId ? OBJECT_ID : OTHER;
  addText(value instanceof ObjectId ? value.str : sortKey(value));
}

/** @param {any[]} known */
function matches(known) {
  if (known.length !== count) return false;
  for (let i = 0; i < count; i++) if (known[i] !== tokens[i]) return false;
  return true;
}

export class Table {
  constructor() {
    /** @type {Group[]} */
    this.groups = [];
    /** @type {Map<any, Group>} */
    this.byValue = new Map();
    /** @type {Map<number, Group>} */
    this.byHash = new Map();
  }

  /**
   * The group for a key, made if need be.
   * @param {any} key
   */
  find(key) {
    if (typeof key === "string" || typeof key === "number") return this.simple(key, key);
    count = hash = 0;
    try {
      flatten(key, 0);
    } catch (error) {
      snapshot(key); // Fails too, and names the field.
      throw error;
    }
    if (count === 1) return this.simple(tokens[0] === NAN ? Number.NaN : tokens[0], key);
    const slot = (hash ^ (hash >>> 16)) & 0x3fffffff;
    const first = this.byHash.get(slot);
    for (let group = first; group !== undefined; group = group.next) {
      if (matches(/** @type {any[]} */ (group.tokens))) return group;
    }
    const group = this.add(key, tokens.slice(0, count), first);
    copied.bytes += 16 * count;
    this.byHash.set(slot, group);
    return group;
  }

  /**
   * @param {any} value The primitive that the key equals.
   * @param {any} key
   */
  simple(value, key) {
    let group = this.byValue.get(value);
    if (group === undefined) {
      group = this.add(key, null, undefined);
      this.byValue.set(value, group);
    }
    return group;
  }

  /**
   * @param {any} key
   * @param {any[] | null} flat
   * @param {Group | undefined} next
   */
  add(key, flat, next) {
    const group = new Group(snapshot(key), flat, next);
    copied.bytes += 160;
    this.groups.push(group);
    return group;
  }
}
