from collections.abc import Iterator
from typing import Any

import mrjs


class Total(mrjs.Operator):
    def execute(self, rows: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        for row in rows:
            row["total"] = row["quantity"] * row["price"]
            yield row
