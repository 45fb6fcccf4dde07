// Sorted shuffle lines in, records out.

import { counts } from "../counts.js";
import { RecordWriter } from "../records/output.js";
import { functionNamed } from "../script/calls.js";
import { Reducer } from "../script/reducer.js";
import { Groups } from "../shuffle/groups.js";

export class ReduceStage {
  constructor() {
    const run = /** @type {Function} */ (functionNamed("reduce") ?? functionNamed("combine"));
    this.reducer = new Reducer("reduce", run);
    this.groups = new Groups();
    this.output = new RecordWriter();
  }

  step() {
    const { groups, reducer, output } = this;
    for (const batches = groups.lines.batches; groups.lines.batches === batches; ) {
      if (!groups.advance()) {
        output.flush();
        return false;
      }
      counts.groups++;
      reducer.apply(groups.key, groups, output);
    }
    return true;
  }
}
