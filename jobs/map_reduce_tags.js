// A script for the mongo shell, as it was written for the server's own mapReduce.
// Without --input, it reads news.docs on the server.
//
//   mrjs run jobs/map_reduce_tags.js --input fixtures/news.jsonl

function mapTags() {
  for (const tag of this.tags) emit(tag, { stories: 1, entities: this.entities.length });
}

function addUp(tag, values) {
  return {
    stories: Array.sum(values.map((value) => value.stories)),
    entities: Array.sum(values.map((value) => value.entities)),
  };
}

db.getSiblingDB("news").docs.mapReduce(mapTags, addUp, {
  query: { publishedDate: { $gte: ISODate("2024-03-08") } },
  out: { inline: 1 },
});
