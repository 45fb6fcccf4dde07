# Adds the day before's outlook to each day.
#
#   mrjs run jobs/yesterdays_outlook.yaml

input: ../fixtures/weather.arff
steps:
  - rows:
      # With `before`, the step sees every row, in order, in one task.
      before: var last = null;
      each: yesterday = last; last = outlook;
      output: {yesterday: string}
