// How often each word appears in titles and descriptions. This prints the ten commonest:
//
//   mrjs run jobs/word_count.js --input fixtures/news.jsonl \
//     --query '{$output: {sortField: "count", sortDirection: -1, limit: 10}}'

// \w would cut "naïve" in two and miss "東京".
const WORD = /[\p{L}\p{M}\p{N}]+/gu;

function map(id, doc) {
  const text = `${doc.title ?? ""} ${doc.description ?? ""}`;
  for (const word of text.toLowerCase().normalize().match(WORD) ?? []) {
    emit(word, { count: 1 });
  }
}

function reduce(word, values) {
  let count = 0;
  for (const value of values) count += value.count;
  emit(word, { count });
}

combine = reduce;
