// A word count over titles, many of which are not ASCII.

function map(id, doc) {
  for (const word of doc.title.split(" ")) emit(word, 1);
}

function reduce(word, values) {
  let total = 0;
  for (const value of values) total += value;
  emit(word, total);
}

combine = reduce;
