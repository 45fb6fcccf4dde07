// jobs/join.js in MongoDB's own dialect.

function map() {
  // The server cannot look anything up, so the products come in `scope`.
  emit(categories[this.sku], this.quantity * this.price);
}

function reduce(key, values) {
  let total = 0;
  for (const value of values) total += value;
  return total;
}
