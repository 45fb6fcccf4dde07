// `_custom`: see steps/caches.py. Records stay encoded, so that each lookup gives a fresh one.

import { encode } from "../bson/encode.js";
import { KeyIndex } from "../bson/key_index.js";
import { sortKey } from "../bson/order.js";
import { Reader } from "../bson/shapes.js";
import { Bytes } from "../bytes.js";
import { ask } from "../host.js";
import { settings } from "../settings.js";
import { CacheKeys } from "./keys.js";

const MISSING = -1;
const MEMO_BYTES = Math.min(32 << 20, settings.memory / 8);

/** Encoded records, and where the one for each key starts. */
class Shelf {
  constructor() {
    this.records = new Bytes();
    this.index = new KeyIndex();
    /** @type {number[]} */
    this.starts = [];
  }

  /**
   * Gives what is known for a key; if nothing is, keeps what `find` gives.
   * @param {any} key
   * @param {((key: any) => number) | null} find
   * @returns {number}
   */
  lookUp(key, find) {
    const number = this.index.numberOf(key, false);
    if (number >= 0 || find === null) return number < 0 ? MISSING : this.starts[number];
    const start = find(key);
    this.starts[this.index.numberOf(key, true)] = start;
    return start;
  }
}

class Cache {
  /** @param {number} number Its place among the declared caches. */
  constructor(number) {
    this.number = number;
    this.reader = new Reader();
    this.shelf = new Shelf();
    this.first = ask(`cache ${number}`, undefined, this.shelf.records);
    this.fetch = settings.caches[number].whole ? null : this.fromHost.bind(this);
    this.memoBytes = 0;
    if (this.fetch === null) this.index();
    else this.shelf = new Shelf();
  }

  index() {
    const { shelf } = this;
    const { records } = shelf;
    const keys = new CacheKeys();
    /** @type {[string, number][]} */
    const aliases = [];
    for (let at = 0; at < records.length; at += records.view.getInt32(at, true)) {
      keys.each(records, at, (key, alias) =>
        alias ? aliases.push([key, at]) : shelf.lookUp(key, () => at),
      );
    }
    for (const [key, at] of aliases) shelf.lookUp(key, () => at);
  }

  /** @param {any} key */
  fromHost(key) {
    const records = this.shelf.records;
    const start = records.length;
    const request = encode({ key, sorted: sortKey(key) });
    ask(`lookup ${this.number}`, request.content(), records);
    this.memoBytes += records.length - start + request.length + 64;
    return records.length > start ? start : MISSING;
  }

  /** @param {any[]} parameters */
  get(parameters) {
    if (parameters.length === 0)
      return this.first.length ? this.reader.document(this.first, 0) : null;
    if (this.memoBytes > MEMO_BYTES) [this.shelf, this.memoBytes] = [new Shelf(), 0];
    const start = this.shelf.lookUp(parameters[0] ?? null, this.fetch);
    return start === MISSING ? null : this.reader.document(this.shelf.records, start);
  }
}

/** @param {any} global */
export function installCaches(global) {
  /** @type {string[]} */
  const names = settings.caches.map((/** @type {any} */ cache) => cache.name);
  const undeclared = new Proxy(Object.create(null), {
    get(_, name) {
      if (typeof name === "symbol" || name === "toJSON") return undefined;
      if (name in Object.prototype) return Reflect.get(Object.prototype, name);
      const known = names.length ? `; this job has ${names.join(", ")}` : "";
      throw new ReferenceError(
        `_custom["${name}"] is not declared: add --cache ${name}=SOURCE${known}`,
      );
    },
  });
  const custom = Object.create(undeclared);
  for (const [number, name] of names.entries()) {
    /** @type {Cache | undefined} */
    let cache;
    const get = (/** @type {any[]} */ ...parameters) => {
      cache ??= new Cache(number);
      return cache.get(parameters);
    };
    Object.defineProperty(custom, name, { value: { get }, enumerable: true });
  }
  Object.defineProperty(global, "_custom", { value: custom, writable: true, configurable: true });
}
