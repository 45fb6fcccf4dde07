// Nested arrays: how often each entity is mentioned under each tag.

function map(id, doc) {
  for (const tag of doc.tags) {
    for (const entity of doc.entities) emit({ tag, name: entity.name }, entity.frequency);
  }
}

function reduce(key, values) {
  let total = 0;
  for (const value of values) total += value;
  emit(key, total);
}

combine = reduce;
