// jobs/words.js in MongoDB's own dialect.

function map() {
  for (const word of this.title.split(" ")) emit(word, 1);
}

function reduce(key, values) {
  let total = 0;
  for (const value of values) total += value;
  return total;
}
