// For `mrjs check`: combines a task's emits never, once or often. Values keep their order.

import { snapshot } from "../bson/values.js";
import { tallies } from "../counts.js";
import { cursorOver } from "../script/streams.js";
import { settings } from "../settings.js";
import { Table } from "./table.js";

/**
 * For each pass, the sizes of the parts that a group is cut into, over and over. A negative size
 * is a part that is left as it is, so that combined values also meet fresh ones.
 * @type {Record<string, number[][]>}
 */
const PASSES = {
  never: [],
  once: [[Infinity]],
  often: [
    [1, -1, 2, 3, 5],
    [2, -1, 1, 4],
    [3, 2],
  ],
};

/**
 * @param {Table} table
 * @param {import("../script/reducer.js").Reducer} combiner
 */
export function combinedOnTrial(table, combiner) {
  const shared = table.groups.filter((group) => group.values.length > 1).length;
  tallies.set("shared", (tallies.get("shared") ?? 0) + shared);
  return PASSES[settings.trial].reduce((last, sizes) => pass(last, combiner, sizes), table);
}

/**
 * @param {Table} table
 * @param {import("../script/reducer.js").Reducer} combiner
 * @param {number[]} sizes
 */
function pass(table, combiner, sizes) {
  const next = new Table();
  /** @type {import("../script/calls.js").Target} */
  const target = { emit: (key, value) => next.find(key).values.push(snapshot(value)) };
  for (const { key, values } of table.groups) {
    for (let at = 0, i = 0; at < values.length; i++) {
      const size = sizes[i % sizes.length];
      const part = values.slice(at, at + Math.abs(size));
      at += part.length;
      if (size > 0) combiner.apply(key, cursorOver(part), target);
      else for (const value of part) target.emit(key, value);
    }
  }
  return next;
}
