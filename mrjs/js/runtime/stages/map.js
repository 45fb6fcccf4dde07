// Records in; out go shuffle lines, or records if the script has nothing to reduce with.

import { RecordWriter } from "../records/output.js";
import { makeMapper, makeReducer } from "../script/dialect.js";
import { settings } from "../settings.js";
import { Grouper } from "../shuffle/grouper.js";
import { IN_TURNS, TurnGrouper } from "../shuffle/turns.js";
import { RecordStage } from "./records.js";

export class MapStage extends RecordStage {
  constructor() {
    const target = settings.functions.reduce
      ? new (IN_TURNS ? TurnGrouper : Grouper)(makeReducer("combine"))
      : new RecordWriter();
    super(makeMapper(), target);
  }

  /** @override */
  read() {
    if (this.target instanceof TurnGrouper) this.target.turn++;
    return super.read();
  }
}
