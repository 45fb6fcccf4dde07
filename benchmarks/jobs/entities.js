// Nested arrays: how often each entity is mentioned, in stories tagged with it and in others.

function map(id, doc) {
  for (const entity of doc.entities) {
    emit({ name: entity.name, tagged: doc.tags.includes(entity.name) }, entity.frequency);
  }
}

function reduce(key, values) {
  let total = 0;
  for (const value of values) total += value;
  emit(key, total);
}

combine = reduce;
