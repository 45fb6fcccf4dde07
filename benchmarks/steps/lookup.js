// Every lookup is for another key, so nothing is gained by remembering them.

function map(id, order) {
  emit("items", _custom.all.get(order._id).quantity);
}

function combine(key, values) {
  emit(key, Array.sum(values));
}
