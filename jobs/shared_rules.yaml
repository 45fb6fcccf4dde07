# One list of rules guards two steps: it checks the rows as they arrive, and again after a script
# has changed them. Each check rejects one of the three rows.
#
#   mrjs run jobs/shared_rules.yaml
#   mrjs run jobs/shared_rules.yaml --set steps.after.rejects=rejected.jsonl
title: shared_rules
input: ../fixtures/statuses.jsonl
steps:
  - name: before
    rules: ../fixtures/status_rules.csv
  - rows:
      each: field1 = retest;
  - name: after
    rules: ../fixtures/status_rules.csv
