// Records in; out go shuffle lines, or records if the script has nothing to reduce with.

import { counts } from "../counts.js";
import { RecordWriter } from "../records/output.js";
import { SelectedInput } from "../records/selected.js";
import { call, functionNamed, leave } from "../script/calls.js";
import { Mapper } from "../script/mapper.js";
import { Reducer } from "../script/reducer.js";
import { SetAside } from "../script/set_aside.js";
import { settings } from "../settings.js";
import { Grouper } from "../shuffle/grouper.js";

export class MapStage {
  constructor() {
    const combine = functionNamed("combine");
    this.input = new SelectedInput();
    this.mapper = new Mapper();
    this.target = settings.shuffles
      ? new Grouper(combine && new Reducer("combine", combine))
      : new RecordWriter();
    this.setAside = settings.max_errors ? new SetAside(this.mapper) : null;
    this.bytes = 0;
  }

  step() {
    const { mapper, target } = this;
    const batch = this.input.read();
    if (batch === null) {
      target.flush();
      this.setAside?.flush();
      return false;
    }
    mapper.batch = batch;
    let emitted = 0;
    for (let i = 0; i < batch.starts.length; i++) {
      (this.setAside ?? mapper).apply(i, target);
      emitted += call.emits;
      leave();
      target.settle();
    }
    counts.read += batch.starts.length;
    counts.emitted += emitted;
    // A short string that was cut from a record can keep all of that record's text alive.
    this.bytes += batch.source.length;
    if (this.bytes > settings.memory / 3) {
      this.bytes = 0;
      target.flush();
    }
    return true;
  }
}
