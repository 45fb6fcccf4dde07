// jobs/customers.js in MongoDB's own dialect.

function map() {
  emit(this.customer, { orders: 1, spent: this.quantity * this.price });
}

function reduce(key, values) {
  const total = { orders: 0, spent: 0 };
  for (const value of values) {
    total.orders += value.orders;
    total.spent += value.spent;
  }
  return total;
}
