// The longest wait between two stories from each source.
//
//   mrjs run jobs/longest_gap.js --input fixtures/news.jsonl --sort '{publishedDate: 1}'
//
// A gap needs its two neighbours, so there is no combine, and reduce gets every date of a source.
// The sort puts them in order, and the stream keeps memory flat however many there are.

_memoryOptimization = true;

function map(id, doc) {
  if (doc.publishedDate) emit(doc.source, doc.publishedDate);
}

function reduce(source, dates) {
  const result = { stories: 0, gapSeconds: 0, gapEnded: null };
  let previous = null;
  for (const date of dates) {
    const seconds = previous ? (date - previous) / 1000 : 0;
    if (seconds < 0) throw new Error("dates are out of order: add --sort '{publishedDate: 1}'");
    if (seconds > result.gapSeconds) {
      result.gapSeconds = seconds;
      result.gapEnded = date;
    }
    result.stories += 1;
    previous = date;
  }
  emit(source, result);
}
