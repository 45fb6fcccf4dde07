// jobs/hot_key.js in MongoDB's own dialect.

function map() {
  emit("items", this.quantity);
}

function reduce(key, values) {
  let total = 0;
  for (const value of values) total += value;
  return total;
}
