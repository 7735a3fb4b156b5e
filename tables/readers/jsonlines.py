"""JSON Lines, one object a row, and a JSON array of such objects. A key that a row lacks is a gap."""

import json
import re
from collections.abc import Iterator
from typing import Any

from growboost.models import InputError, Schema
from growboost.tables.core.names import check_width
from growboost.tables.core.options import ReadOptions
from growboost.tables.core.table import Chunk, Table
from growboost.tables.readers.frames import from_records
from growboost.tables.readers.text import TextFile

_BLOCK_BYTES = 2 << 20  # Python objects take ten times the room of their text.


def is_json(head: str) -> bool:
    return re.match(r'\s*((#|//).*\s*)?(\[\s*)?\{\s*["}]', head) is not None


class JsonTable(Table):
    def __init__(self, file: TextFile, head: str, options: ReadOptions, schema: Schema | None) -> None:
        self._file = file
        self._is_array = head.lstrip().startswith("[")
        keys: dict[str, None] = {}
        for records, _ in self._batches():
            keys |= {key: None for record in records for key in record}
            check_width(len(keys), str(file.path))
            if schema and all(name in keys for name in (*schema.targets, *(column.name for column in schema.columns))):
                break
        super().__init__(str(file.path), list(keys), [file.path], options)

    def chunks(self) -> Iterator[Chunk]:
        first_row = 1
        for records, done in self._batches():
            for start in range(0, len(records), self.rows_a_chunk):
                frame = from_records(records[start : start + self.rows_a_chunk], self.columns)
                yield Chunk(self, frame, first_row, done)
                first_row += frame.height

    def _batches(self) -> Iterator[tuple[list[dict[str, Any]], float]]:
        blocks = self._file.blocks(_BLOCK_BYTES)
        if self._is_array:
            records = self._load(self._file.decode(b"".join(block for block, _ in blocks)), 1)
            yield [self._checked(record, f"Item {number}") for number, record in enumerate(records, 1)], 1.0
            return
        first_line = 1
        for block, done in blocks:
            lines = enumerate(self._file.decode(block).split("\n"), first_line)
            yield [self._checked(self._load(line, at), f"Line {at}") for at, line in lines if line.strip()], done
            first_line += block.count(b"\n")

    def _load(self, text: str, first_line: int) -> Any:
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"Line {first_line + getattr(error, 'lineno', 1) - 1} of {self._file.path} is not valid JSON "
                f"({getattr(error, 'msg', error)}); write one whole object on each line."
            ) from None

    def _checked(self, record: Any, place: str) -> dict[str, Any]:
        if not isinstance(record, dict):
            raise InputError(f"{place} of {self._file.path} is not a JSON object; write one object for each row.")
        return record
