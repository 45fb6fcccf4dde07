steps:
  - rows:
      each: total = quantity * price
      output: {total: double}
