// Totals the orders of each customer. Change it to suit your records.

// Called for each record. It may emit any number of keys, each with a value.
function map(id, order) {
  emit(order.customer, { orders: 1, total: order.amount });
}

// Called for each key, with all of its values.
function reduce(customer, values) {
  const sum = { orders: 0, total: 0 };
  for (const value of values) {
    sum.orders += value.orders;
    sum.total += value.total;
  }
  emit(customer, sum);
}

// Optional, and faster. It suits a reduce that emits values of the shape that it takes.
// `mrjs check` tells you whether the results depend on it.
combine = reduce;
