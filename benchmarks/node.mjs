// The benchmark's jobs as one would write them by hand on the official driver.
//
//   node node.mjs JOB URI DB.INPUT DB.OUTPUT

import { MongoClient } from "mongodb";

const [job, uri, input, output] = process.argv.slice(2);
const client = new MongoClient(uri);

function collection(namespace) {
  const [database, name] = namespace.split(".");
  return client.db(database).collection(name);
}

/** Whole batches at a time: awaiting each document is slower. */
async function each(fields, visit) {
  const projection = { _id: 0, ...Object.fromEntries(fields.map((field) => [field, 1])) };
  const cursor = collection(input).find({}, { projection, batchSize: 10000 });
  while (await cursor.hasNext()) for (const doc of cursor.readBufferedDocuments()) visit(doc);
}

function entry(map, key, make) {
  let found = map.get(key);
  if (found === undefined) map.set(key, (found = make()));
  return found;
}

const JOBS = {
  async geo(groups) {
    await each(["docGeo", "entities.type", "entities.sentiment"], (doc) => {
      const lat = Math.round(doc.docGeo.lat / 10) * 10;
      const lon = Math.round(doc.docGeo.lon / 10) * 10;
      for (const { type, sentiment } of doc.entities) {
        if (type !== "Keyword" || sentiment == null) continue;
        const make = () => ({ key: { lat, lon }, sentiment: 0, count: 0 });
        const cell = entry(groups, lat * 1000 + lon, make);
        cell.sentiment += sentiment;
        cell.count++;
      }
    });
  },
  async words(groups) {
    await each(["title"], (doc) => {
      for (const key of doc.title.split(" ")) entry(groups, key, () => ({ key, value: 0 })).value++;
    });
  },
  async entities(groups) {
    await each(["tags", "entities.name", "entities.frequency"], (doc) => {
      for (const { name, frequency } of doc.entities) {
        const tagged = doc.tags.includes(name);
        const make = () => ({ key: { name, tagged }, value: 0 });
        entry(groups, `${tagged} ${name}`, make).value += frequency;
      }
    });
  },
  async customers(groups) {
    await each(["customer", "quantity", "price"], ({ customer, quantity, price }) => {
      const total = entry(groups, customer, () => ({ key: customer, orders: 0, spent: 0 }));
      total.orders++;
      total.spent += quantity * price;
    });
  },
  async hot_key(groups) {
    const total = entry(groups, "items", () => ({ key: "items", value: 0 }));
    await each(["quantity"], (order) => {
      total.value += order.quantity;
    });
  },
  async join(groups) {
    const products = await collection("shop.products").find().toArray();
    const categories = new Map(products.map((product) => [product._id, product.category]));
    await each(["sku", "quantity", "price"], ({ sku, quantity, price }) => {
      const key = categories.get(sku);
      entry(groups, key, () => ({ key, value: 0 })).value += quantity * price;
    });
  },
  async median(groups) {
    await each(["sku", "price"], ({ sku, price }) => {
      entry(groups, sku, () => ({ key: sku, value: [] })).value.push(price);
    });
    for (const group of groups.values()) {
      group.value = group.value.sort((a, b) => a - b)[group.value.length >> 1];
    }
  },
};

const groups = new Map();
await JOBS[job](groups);
await collection(output).drop();
await collection(output).insertMany([...groups.values()], { ordered: false });
await client.close();
