// jobs/median.js in MongoDB's own dialect.

function map() {
  emit(this.sku, this.price);
}

function reduce(key, values) {
  // The server may reduce a key in parts, so the median has to wait for finalize.
  return values.flat();
}

function finalize(key, prices) {
  prices.sort((a, b) => a - b);
  return prices[prices.length >> 1];
}
