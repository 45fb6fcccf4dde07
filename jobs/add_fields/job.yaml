# Adds shipping to each price, in Python.
#   mrjs run jobs/add_fields/job.yaml
title: add_fields
input: orders.jsonl
steps:
  - operator: ops.py:AddFields
    with: {left: price, right: shipping}
