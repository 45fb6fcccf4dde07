// The shell in which the driver evaluates a script: its `db` only records one mapReduce command.

import { encode } from "../bson/encode.js";
import { isDocument } from "../bson/values.js";
import { query } from "../host.js";
import { provide } from "../provide.js";
import { toBase64 } from "../radix.js";

const READS = /^(find|findOne|count|countDocuments|estimatedDocumentCount|distinct|stats)$/;
const PRINTING = ["print", "printjson", "printjsononeline", "tojson", "console", "assert", "quit"];
/** Ends a loop that waits for the results to run out. */
const MAX_USES = 100000;
/** Marks what can be called only because it is a proxy, and is no callback of the script's. */
const STAND_IN = Symbol("stand-in");

/** @type {string | null} As BSON in base64. */
let command = null;
/** How often the script has used what only a server could have given it. */
let uses = 0;

/**
 * The host ends the evaluation, whatever the script catches.
 * @param {string} call
 * @param {string} [advice]
 */
function refuse(call, advice) {
  return query("refuse", { place: query("place", { stack: new Error().stack }), call, advice });
}

/**
 * Stands for a result, or any part of one. It acts as one item, so that the bodies of loops and
 * callbacks run, and what they do to the database is seen.
 * @returns {any}
 */
function unknown() {
  let unread = true;
  const use = () => ++uses > MAX_USES && refuse("this loop over the results");
  return new Proxy(() => {}, {
    get(_, name) {
      use();
      if (name === STAND_IN) return true;
      if (name === Symbol.toPrimitive) return () => 1;
      if (name === Symbol.iterator) return () => [unknown()].values();
      if (name === "drop" || name === "convertToSingleObject") return () => refuse(`${name}()`);
      if (name !== "hasNext") return unknown();
      return () => {
        const had = unread;
        unread = false;
        return had;
      };
    },
    apply(_, __, parameters) {
      use();
      for (const given of parameters) {
        if (typeof given === "function" && !given[STAND_IN]) given(unknown(), unknown());
      }
      return unknown();
    },
  });
}

/**
 * @param {string | undefined} databaseName
 * @param {object} fields
 */
function record(databaseName, fields) {
  if (command !== null) refuse("a second mapReduce");
  command = toBase64(encode({ $db: databaseName, ...fields }).content());
  for (const name of PRINTING) provide(globalThis, { [name]: unknown() });
  return unknown();
}

/**
 * A collection, or a method of its parent: only a call tells which.
 * @param {string | undefined} databaseName
 * @param {string} name
 * @returns {any}
 */
function collection(databaseName, name) {
  const members = {
    /**
     * @param {any} map
     * @param {any} reduce
     * @param {any} options
     */
    mapReduce(map, reduce, options = {}) {
      const fields = isDocument(options) ? options : { out: options };
      return record(databaseName, { mapReduce: name, map, reduce, ...fields });
    },
    getName: () => name,
    [STAND_IN]: true,
    [Symbol.toPrimitive]: () => name,
  };
  return new Proxy(() => {}, {
    get: (_, key) => member(members, key, (part) => collection(databaseName, `${name}.${part}`)),
    apply() {
      const reads = READS.test(name.slice(name.lastIndexOf(".") + 1));
      return command !== null && reads ? unknown()() : refuse(`db.${name}()`);
    },
  });
}

/**
 * @param {any} members
 * @param {string | symbol} key
 * @param {(name: string) => any} otherwise
 */
function member(members, key, otherwise) {
  return Object.hasOwn(members, key) || typeof key === "symbol" ? members[key] : otherwise(key);
}

/**
 * @param {string} [name] Left out for the database of the URI.
 * @returns {any}
 */
function database(name) {
  const getName = () => name ?? query("database");
  const members = {
    getName,
    [Symbol.toPrimitive]: getName,
    getCollection: (/** @type {any} */ text) => collection(name, String(text)),
    getSiblingDB: (/** @type {any} */ text) => database(String(text)),
    getSisterDB: (/** @type {any} */ text) => database(String(text)),
    /** @param {any} fields */
    runCommand(fields) {
      if (isDocument(fields) && ("mapReduce" in fields || "mapreduce" in fields)) {
        return record(name, fields);
      }
      return refuse(`the command ${isDocument(fields) ? Object.keys(fields)[0] : fields}`);
    },
  };
  return new Proxy({}, { get: (_, key) => member(members, key, (part) => collection(name, part)) });
}

/** @param {any} global */
export function installShell(global) {
  function connect() {
    refuse("a connection of the script's own", "Use db, and name the server with --uri.");
  }
  provide(global, {
    db: database(),
    use(/** @type {any} */ name) {
      global.db = database(String(name));
    },
    connect,
    Mongo: connect,
    load() {
      refuse("load()", "Paste that file's text in its place.");
    },
  });
}

/** What the script asked for, once it has run. */
export function recordedCommand() {
  return command && { command, ignored: uses > 0 };
}
