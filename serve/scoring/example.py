"""A row to show callers what to send. It holds each column's typical value, and so is no training row."""

import datetime

from growboost.models import Column, Schema


def example_record(schema: Schema) -> dict[str, object]:
    """Return the row as JSON would hold it."""
    return {column.name: _example(column) for column in schema.columns}


def _example(column: Column) -> object:
    if column.type == "boolean":
        return bool(column.typical)
    if column.type == "list":
        return list(column.common[:2])
    if column.type == "text":
        return column.typical or " ".join(column.common[:3])
    if column.type not in ("date", "time", "datetime"):
        return column.typical
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=round(float(column.typical)))
    day, time = moment.date().isoformat(), moment.time().isoformat()
    return {"date": day, "time": time, "datetime": f"{day}T{time}"}[column.type]
