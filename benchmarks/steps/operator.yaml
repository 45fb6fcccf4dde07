steps:
  - operator: total.py:Total
