# Counts the characters of its body. It also runs on its own:
#   mrjs run jobs/char_count/count.yaml --set input.start.body=hello
input:
  start: {body: Orange is the new Black}
steps:
  - rows:
      each: |
        charCount = String(body).length;
        testInt = 1;
        testNumeric = Math.PI;
      output: {charCount: int, testInt: int, testNumeric: double}
      keep_input: false
