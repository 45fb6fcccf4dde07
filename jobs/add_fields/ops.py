"""A step in Python: two fields of each row, and their sum."""

from collections.abc import Iterator
from typing import Any

import mrjs


class AddFields(mrjs.Operator):
    left: str = "field1"
    right: str = "field2"
    total: str = "sum"

    def compute_metadata(self, meta: mrjs.Metadata) -> None:
        if self.total in (self.left, self.right):
            raise ValueError(f"the total would replace the field {self.total}")
        meta.output_fields = [self.left, self.right, self.total]

    def execute(self, rows: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        for row in rows:
            left, right = float(row[self.left]), float(row[self.right])
            yield {self.left: left, self.right: right, self.total: left + right}
