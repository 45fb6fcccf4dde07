// A join: each story's source is looked up in a second set of records, to find its country.
//
//   mrjs run jobs/stories_by_country.js --input fixtures/news.jsonl \
//     --cache sources=fixtures/sources.jsonl

function map(id, doc) {
  const source = _custom.sources.get(doc.source ?? null);
  if (source) {
    emit(source.country, { stories: 1 });
  } else {
    _context.counter("stories from unknown sources", 1);
  }
}

function reduce(country, values) {
  let stories = 0;
  for (const value of values) stories += value.stories;
  emit(country, { stories });
}

combine = reduce;
