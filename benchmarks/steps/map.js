// The yardstick for rows.yaml and rules.yaml: a map that writes every order, with a new `_id`.

function map(id, { customer, sku, status, quantity, price, at }) {
  emit(customer, { sku, status, quantity, price, at, total: quantity * price });
}
