// The total sentiment of keywords in each cell of the map, ten degrees a side.
//
//   mrjs run jobs/geo_sentiment.js --input fixtures/news.jsonl

function nearestTen(degrees) {
  // Adding 0 turns -0, which is what a small negative number rounds to, into 0.
  return Math.round(degrees / 10) * 10 + 0;
}

function map(id, doc) {
  if (!doc.docGeo || !doc.entities) return;
  const cell = { lat: nearestTen(doc.docGeo.lat), lon: nearestTen(doc.docGeo.lon) };
  for (const entity of doc.entities) {
    if (entity.type === "Keyword" && entity.sentiment != null) {
      emit(cell, { sentiment: entity.sentiment, count: 1 });
    }
  }
}

function reduce(cell, values) {
  const total = { sentiment: 0, count: 0 };
  for (const value of values) {
    total.sentiment += value.sentiment;
    total.count += value.count;
  }
  emit(cell, total);
}

// A total has the shape of the values that made it, so totals can be added up again.
combine = reduce;
