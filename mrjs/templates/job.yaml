# Keys are the flags of `mrjs run`, with underscores. Paths are relative to this file.
input: $sample # or a collection, such as shop.orders
# query: {amount: {$$gte: 10}}
# output: reports.totals
# mode: replace
steps:
  - script: |
$script
