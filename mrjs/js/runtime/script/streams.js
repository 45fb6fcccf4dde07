// `vals` under `_memoryOptimization`, and the same two methods on plain arrays.

/** @typedef {{hasNext(): boolean, next(): any, rest(): any[]}} Cursor */

const POSITION = Symbol("position");
const PAST_THE_END = "next() was called with no value left: ask hasNext() first";

export const ARRAY_METHODS = {
  /** @this {any} */
  hasNext() {
    return (this[POSITION] ?? 0) < this.length;
  },
  /** @this {any} */
  next() {
    const at = this[POSITION] ?? 0;
    if (at >= this.length) throw new RangeError(PAST_THE_END);
    this[POSITION] = at + 1;
    return this[at];
  },
};

/**
 * @param {any[]} values
 * @returns {Cursor}
 */
export function cursorOver(values) {
  let at = 0;
  return {
    hasNext: () => at < values.length,
    next: () => values[at++],
    rest: () => values.slice(at),
  };
}

/**
 * The handler of a Proxy over an array. The array stays empty unless the script uses the stream
 * as an array before it has taken any value.
 */
class Stream {
  /** @param {Cursor} cursor */
  constructor(cursor) {
    this.cursor = cursor;
    this.started = false;
    this.iterated = false;
    this.loaded = false;
    this.open = true;
    this.hasNext = () => this.live().hasNext();
    this.next = () => {
      if (!this.hasNext()) throw new RangeError(PAST_THE_END);
      this.started = true;
      return this.cursor.next();
    };
  }

  live() {
    if (!this.open)
      throw new Error("vals is a stream, and ended with the call that it was given to");
    return this.cursor;
  }

  iterator() {
    // A second loop would miss what the first has taken, even if that stopped early.
    if (this.started && this.iterated) {
      throw new Error("vals is a stream under _memoryOptimization, and can be read only once");
    }
    this.iterated = true;
    const next = () => (this.hasNext() ? { value: this.next(), done: false } : { done: true });
    return { next, [Symbol.iterator]: () => ({ next }) };
  }

  /** @param {any[]} array */
  load(array) {
    if (this.loaded) return array;
    if (this.started) {
      throw new Error(
        "vals is a stream under _memoryOptimization: once read from, it cannot be used as an array",
      );
    }
    for (const value of this.live().rest()) array.push(value);
    this.cursor = cursorOver(array);
    this.loaded = true;
    return array;
  }

  /**
   * @param {any[]} array
   * @param {string | symbol} name
   */
  get(array, name) {
    if (name === "hasNext") return this.hasNext;
    if (name === "next") return this.next;
    if (name === Symbol.iterator && (this.started || !this.loaded)) return () => this.iterator();
    return Reflect.get(this.load(array), name);
  }
}

for (const trap of ["set", "has", "ownKeys", "getOwnPropertyDescriptor", "deleteProperty"]) {
  /** @type {any} */ (Stream.prototype)[trap] = function (
    /** @type {any[]} */ ...[array, name, value]
  ) {
    return /** @type {any} */ (Reflect)[trap](this.load(array), name, value);
  };
}

/**
 * Calls `run(key, stream)`.
 * @param {Function} run
 * @param {any} key
 * @param {Cursor} cursor
 */
export function callWithStream(run, key, cursor) {
  const stream = new Stream(cursor);
  const array = /** @type {any[]} */ ([]);
  const values = new Proxy(array, stream);
  const result = run(key, values);
  if (result === values) stream.load(array);
  stream.open = stream.loaded;
  return result;
}
