// The mean sentiment of each day's entities. Days are those of the job's time zone.
//
//   mrjs run jobs/sentiment_by_day.js --input fixtures/news.jsonl --timezone Asia/Tokyo

function map(id, doc) {
  if (!doc.publishedDate || !doc.entities) return;
  const day = new Date(doc.publishedDate);
  day.setHours(0, 0, 0, 0);
  for (const entity of doc.entities) {
    if (entity.sentiment != null) emit(day, { sum: entity.sentiment, count: 1 });
  }
}

function add(values) {
  const total = { sum: 0, count: 0 };
  for (const value of values) {
    total.sum += value.sum;
    total.count += value.count;
  }
  return total;
}

// A mean of means is not the mean, so combine only adds, and reduce divides once.
function combine(day, values) {
  emit(day, add(values));
}

function reduce(day, values) {
  const { sum, count } = add(values);
  emit(day, { mean: sum / count, count });
}
