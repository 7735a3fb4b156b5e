"""Small tables with known values, and the two ways in which a file is read: to train, and to score."""

import csv
import datetime
import io
import math

import polars as pl

from growboost.models import Schema
from growboost.tables import ReadOptions, as_table, conform, infer_columns, open_table

HEADER = ["age", "city", "signup", "spend", "active"]
ROWS = [
    ["34", "Zürich", "2024-01-15", "1234.5", "true"],
    ["51", "São Paulo, SP", "2024-02-03", "-20.25", "false"],
    ["", "NA", "2023-11-28", "98000.75", "true"],
    ["28", "Zürich", "1969-12-31", "0.125", ""],
]


def seconds(*parts):
    return datetime.datetime(*parts, tzinfo=datetime.UTC).timestamp()


EXPECTED = {
    "age": [34, 51, None, 28],
    "city": ["Zürich", "São Paulo, SP", "NA", "Zürich"],
    "signup": [seconds(2024, 1, 15), seconds(2024, 2, 3), seconds(2023, 11, 28), -86_400],
    "spend": [1234.5, -20.25, 98000.75, 0.125],
    "active": [1, 0, 1, None],
}


def as_csv(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def save(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def plain(frame):
    """A conformed frame as lists, with None for NaN so that two can be compared."""
    assert all(values.dtype in (pl.Float64, pl.String) and not values.has_nulls() for values in frame)
    return {
        values.name: [None if isinstance(value, float) and math.isnan(value) else value for value in values]
        for values in frame
    }


def learn(table, target=None, categorical=()):
    """Return the schema that training infers, and the conformed values."""
    chunk = table.read()
    names = [name for name in table.columns if name != target]
    numeric, categories, left_out = infer_columns(chunk, names, categorical=categorical)
    schema = Schema("regression", (target or "y",), numeric, categories, left_out=left_out)
    return schema, plain(conform(chunk, schema.columns))


def schema_of(data, **arguments):
    return learn(as_table(data), **arguments)[0]


def train_on(path, *options, **arguments):
    return learn(open_table(path, ReadOptions.parse(options)), **arguments)


def score(path, schema, *options):
    table = open_table(path, ReadOptions.parse(options), schema=schema)
    return plain(pl.concat([conform(chunk, schema.columns) for chunk in table.chunks()]))
