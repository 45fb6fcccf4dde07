# Runs the job that each request names. A request's body replaces the child's own.
#   mrjs run jobs/char_count/job.yaml
title: char_count
input: requests.jsonl
steps:
  - subjob: {}
