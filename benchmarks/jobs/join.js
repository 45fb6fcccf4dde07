// A join: sales by the category of each order's product.

function map(id, order) {
  emit(_custom.products.get(order.sku).category, order.quantity * order.price);
}

function reduce(category, values) {
  let total = 0;
  for (const value of values) total += value;
  emit(category, total);
}

combine = reduce;
