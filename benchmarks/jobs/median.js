// No combiner: a median needs all of a product's prices at once.

function map(id, order) {
  emit(order.sku, order.price);
}

function reduce(sku, prices) {
  prices.sort((a, b) => a - b);
  emit(sku, prices[prices.length >> 1]);
}
