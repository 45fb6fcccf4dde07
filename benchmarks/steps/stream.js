var _memoryOptimization = true;

function map(id, order) {
  emit("items", order.quantity);
}

function reduce(key, values) {
  let total = 0;
  for (const value of values) total += value;
  emit(key, total);
}
