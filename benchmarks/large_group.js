var _memoryOptimization = true;

function map(key, val) {
  for (let i = 0; i < 1024; i++) emit("all", { text: String(Math.random()).padEnd(1024, "x") });
}

function reduce(key, vals) {
  let bytes = 0;
  while (vals.hasNext()) bytes += vals.next().text.length;
  emit(key, { bytes });
}
