// jobs/geo_sentiment.js in MongoDB's own dialect.

function map() {
  const cell = {
    lat: Math.round(this.docGeo.lat / 10) * 10,
    lon: Math.round(this.docGeo.lon / 10) * 10,
  };
  for (const entity of this.entities) {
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
  return total;
}
