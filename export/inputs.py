"""From the graph's inputs to raw numbers and looked-up categories.

Inside the graph a tensor is (n_lines, n_rows): rows come last, so that every operator runs along long, whole lines.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from growboost.export.builder import ML_DOMAIN, Builder, Value
from growboost.models import Category, Model, Number
from growboost.models.graph.tensors import Layout


class Inputs:
    def __init__(self, graph: Builder, model: Model, layout: Layout) -> None:
        self._graph = graph
        self._model = model
        self._dtype = layout.input_dtype
        self._tensors: dict[str, list[Value]] = {"numeric": [], "categorical": []}
        for tensor in layout.tensors(model.schema):
            self._tensors[tensor.kind].append(graph.input(tensor.name, tensor.dtype, len(tensor.columns)))

    def numbers(self, numbers: Sequence[Number]) -> Value:
        """Return the (n_numbers, n_rows) doubles that enter the curves, or the trees."""
        graph, n_columns = self._graph, len(self._model.schema.numeric)
        columns = graph.transpose(graph.concat(self._tensors["numeric"], axis=1))
        if self._dtype != "float64":
            columns = graph.cast(columns, np.float64)
        lines = np.array([number.column for number in numbers])
        cyclic = [index for index, number in enumerate(numbers) if number.cycle]
        if not cyclic:
            return graph.take(columns, lines, n_columns)
        cycles = np.array([(number.cycle.unit, number.cycle.length) for number in numbers if number.cycle])
        unit, length = cycles[:, :1], cycles[:, 1:]
        units = graph.op("Floor", graph.op("Div", graph.take(columns, lines[cyclic], n_columns), unit))
        turns = graph.op("Floor", graph.op("Div", units, length))
        phases = graph.op("Sub", units, graph.op("Mul", turns, length))
        lines[cyclic] = n_columns + np.arange(len(cyclic))
        return graph.take(graph.concat([columns, phases]), lines, n_columns + len(cyclic))

    def categories(self, categories: Sequence[Category]) -> Value:
        """Return the (n_channels, n_rows) float32 channels, by the same few nodes however many columns there are."""
        graph, n_columns = self._graph, len(self._model.schema.categorical)
        tables = []
        for category in categories:
            rows = {level: row for row, level in enumerate(category.levels, 1)}
            tables.append(category.values[[0, *(rows.get(level, 0) for level in self._levels[category.column])]].T)
        widths = [len(table) for table in tables]
        lengths = np.repeat([table.shape[1] for table in tables], widths)
        codes = graph.take(self._codes, np.repeat([category.column for category in categories], widths), n_columns)
        places = graph.op("Add", codes, graph.constant((lengths.cumsum() - lengths)[:, None], np.int32))
        flat = graph.constant(np.concatenate([table.ravel() for table in tables]), np.float32)
        channels = graph.op("GatherElements", flat, graph.op("Reshape", places, np.array([-1])))
        return graph.op("Reshape", channels, np.array([sum(widths), -1]))

    @cached_property
    def _levels(self) -> list[list[str]]:
        """For each column, the texts that any member knows. A text's code is its place here, counted from 1."""
        levels: list[dict[str, None]] = [{} for _ in self._model.schema.categorical]
        for member in self._model.members:
            for category in member.encoder.categories:
                levels[category.column].update(dict.fromkeys(category.levels))
        return [list(texts) for texts in levels]

    @cached_property
    def _codes(self) -> Value:
        """The (n_categorical, n_rows) int32 codes, 0 for an unknown text.

        One lookup numbers every text, whatever its column. A second turns each pair of text and column into a code.
        """
        graph, n_columns = self._graph, len(self._levels)
        texts = dict.fromkeys(text for levels in self._levels for text in levels)
        numbers = {text: number * n_columns for number, text in enumerate(texts, 1)}
        pairs = {
            numbers[text] + column: code
            for column, levels in enumerate(self._levels)
            for code, text in enumerate(levels, 1)
        }
        codes = self._look_up(graph.concat(self._tensors["categorical"], axis=1), "keys_strings", numbers)
        if n_columns > 1:
            codes = self._look_up(graph.op("Add", codes, np.arange(n_columns)), "keys_int64s", pairs)
        return graph.transpose(graph.cast(codes, np.int32))

    def _look_up(self, keys: Value, attribute: str, table: dict[str, int] | dict[int, int]) -> Value:
        attributes = {attribute: list(table), "values_int64s": list(table.values()), "default_int64": 0}
        return self._graph.op("LabelEncoder", keys, domain=ML_DOMAIN, **attributes)
