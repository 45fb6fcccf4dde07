// jobs/entities.js in MongoDB's own dialect.

function map() {
  for (const entity of this.entities) {
    emit({ name: entity.name, tagged: this.tags.includes(entity.name) }, entity.frequency);
  }
}

function reduce(key, values) {
  let total = 0;
  for (const value of values) total += value;
  return total;
}
