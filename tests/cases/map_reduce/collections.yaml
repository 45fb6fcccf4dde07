# The inputs of the cases, in Extended JSON.
one:
  - {_id: 1, i: 5, o: {a: 1, l: [1, 2], d: [{n: 3}]}, l: [1, 2], ref: {$ref: c, $id: 1}}
orders:
  - {_id: 1, who: ann, n: 3, price: 2.5, tags: [a, b], at: {$date: "2024-01-05T10:00:00Z"}}
  - {_id: 2, who: bob, n: 1, price: 10.0, tags: [b], at: {$date: "2024-01-31T23:59:59Z"}}
  - {_id: 3, who: ann, n: 7, price: 0.25, tags: [], at: {$date: "2024-02-01T00:00:00Z"}}
  - {_id: 4, who: Ann, n: 2, price: 4.0, tags: [c, a], at: {$date: "2024-02-29T12:00:00Z"}}
  - {_id: 5, who: cy, n: 9, price: 1.5, tags: [a], at: {$date: "2024-03-10T02:30:00Z"}}
  - {_id: 6, who: bob, n: 4, price: 8.0, tags: [a, a], at: {$date: "2023-12-31T18:00:00Z"}}
  - {_id: 7, who: ann, n: 5, price: 3.0, tags: [d], at: {$date: "2024-01-05T11:00:00Z"}}
  - {_id: 8, n: 6, price: 6.5, tags: [b, c], at: {$date: "1969-07-20T20:17:00Z"}}
empty: []
numbers:
  - {_id: 1, v: 1}
  - {_id: 2, v: 1.0}
  - {_id: 3, v: {$numberLong: "1"}}
  - {_id: 4, v: {$numberDecimal: "1.0"}}
  - {_id: 5, v: {$numberLong: "9007199254740992"}}
  - {_id: 6, v: {$numberLong: "9007199254740993"}}
  - {_id: 7, v: {$numberLong: "2"}}
  - {_id: 8, v: 2}
  - {_id: 9, v: {$numberDouble: "-0.0"}}
  - {_id: 10, v: 0}
types:
  - {_id: double, v: 2.5}
  - {_id: whole double, v: 4.0}
  - {_id: minus zero, v: {$numberDouble: "-0.0"}}
  - {_id: nan, v: {$numberDouble: NaN}}
  - {_id: infinity, v: {$numberDouble: -Infinity}}
  - {_id: int, v: 7}
  - {_id: long, v: {$numberLong: "8"}}
  - {_id: large long, v: {$numberLong: "-9223372036854775807"}}
  - {_id: decimal, v: {$numberDecimal: "1.50"}}
  - {_id: string, v: "é\0😀"}
  - {_id: document, v: {b: 1, a: {c: 2.0, l: [1, {d: 3}]}}}
  - {_id: numbered fields, v: {b: 1, "2": 2, "1": 3}}
  - {_id: empty document, v: {}}
  - {_id: array, v: [1, 2.0, {$numberLong: "3"}, [4], {a: 5}]}
  - {_id: binary, v: {$binary: {base64: AAEC, subType: "00"}}}
  - {_id: own binary, v: {$binary: {base64: AAEC, subType: "80"}}}
  - {_id: uuid, v: {$binary: {base64: ASNFZ4mrze8BI0VniavN7w==, subType: "04"}}}
  - {_id: object id, v: {$oid: 65a1b2c3d4e5f60718293a4b}}
  - {_id: boolean, v: true}
  - {_id: date, v: {$date: "2024-02-29T12:00:00.123Z"}}
  - {_id: early date, v: {$date: {$numberLong: "-1"}}}
  - {_id: "null", v: null}
  - {_id: missing}
  - {_id: regex, v: {$regularExpression: {pattern: ^a.b, options: im}}}
  - {_id: timestamp, v: {$timestamp: {t: 5, i: 6}}}
  - {_id: min key, v: {$minKey: 1}}
  - {_id: max key, v: {$maxKey: 1}}
code:
  - {_id: 1, v: {$code: "function () { return 1; }"}}
patterns:
  - {_id: 1, v: {$regularExpression: {pattern: a/b, options: ""}}}
  - {_id: 2, v: {$regularExpression: {pattern: "", options: i}}}
  - {_id: 3, v: {$regularExpression: {pattern: a.b, options: su}}}
far dates:
  - {_id: 1, v: {$date: {$numberLong: "253402300800000"}}}
  - {_id: 2, v: {$date: {$numberLong: "-8640000000000000"}}}
