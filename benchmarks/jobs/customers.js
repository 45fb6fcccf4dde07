// Many keys: each customer's orders and spending.

function map(id, order) {
  emit(order.customer, { orders: 1, spent: order.quantity * order.price });
}

function reduce(customer, values) {
  const total = { orders: 0, spent: 0 };
  for (const value of values) {
    total.orders += value.orders;
    total.spent += value.spent;
  }
  emit(customer, total);
}

combine = reduce;
