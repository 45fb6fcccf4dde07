// Records in, the same records out: selected, and in the output's format.

import { counts } from "../counts.js";
import { RecordWriter } from "../records/output.js";
import { SelectedInput } from "../records/selected.js";

export class CopyStage {
  constructor() {
    this.input = new SelectedInput();
    this.output = new RecordWriter();
  }

  step() {
    const batch = this.input.read();
    if (batch === null) {
      this.output.flush();
      return false;
    }
    for (const start of batch.starts) this.output.copy(batch.source, start);
    counts.read += batch.starts.length;
    return true;
  }
}
