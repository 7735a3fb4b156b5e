"""From the graph's inputs to raw numbers and looked-up categories.

Inside the graph a tensor is (n_lines, n_rows): rows come last, so that every operator runs along long, whole lines.
"""

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from growboost.export.builder import ML_DOMAIN, Builder, Value
from growboost.models import Category, Encoder, Model, Statistic
from growboost.models.derived import coded_levels
from growboost.models.graph.tensors import Layout


class Inputs:
    def __init__(self, graph: Builder, model: Model, layout: Layout) -> None:
        self._graph = graph
        self._model = model
        self._dtype = layout.input_dtype
        self._tensors: dict[str, list[Value]] = {"numeric": [], "categorical": []}
        for tensor in layout.tensors(model.schema):
            self._tensors[tensor.kind].append(graph.input(tensor.name, tensor.dtype, len(tensor.columns)))

    def numbers(self, encoder: Encoder) -> Value:
        """Return the (n_numbers, n_rows) doubles that enter the curves, or the trees."""
        graph, numbers, parts = self._graph, encoder.numbers, []
        n_columns = len(self._model.schema.numeric) + sum(own.width for own in encoder.derived)
        if self._tensors["numeric"]:
            raw = graph.transpose(graph.concat(self._tensors["numeric"], axis=1))
            parts.append(raw if self._dtype == "float64" else graph.cast(raw, np.float64))
        if encoder.derived:
            parts.append(graph.cast(self._statistics(encoder.derived), np.float64))
        columns = graph.concat(parts)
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
        tables = []
        for category in categories:
            rows = {level: row for row, level in enumerate(category.levels, 1)}
            tables.append(category.values[[0, *(rows.get(level, 0) for level in self._levels[category.column])]])
        return self._gather(tables, self._codes, [category.column for category in categories], len(self._levels))

    def _statistics(self, statistics: Sequence[Statistic]) -> Value:
        """Return the (n_values, n_rows) float32 values. One lookup serves all, each in its own range of keys."""
        graph, sizes = self._graph, np.array([1 + len(levels) for levels in self._levels])
        first, last = (np.array([own.columns[place] for own in statistics]) for place in (0, -1))
        strides = np.where(first == last, 0, sizes[last])
        spans = sizes[first] * strides + sizes[last]
        starts = spans.cumsum() - spans
        codes = graph.cast(self._codes, np.int64)
        keys = graph.op("Mul", graph.take(codes, first, len(sizes)), strides[:, None])
        keys = graph.op("Add", graph.op("Add", keys, graph.take(codes, last, len(sizes))), starts[:, None])
        rows = {}
        for statistic, start, stride in zip(statistics, starts, strides, strict=True):
            # The graph may know more texts than a statistic's own codes count, so a pair's keys are spread out anew.
            own_stride = 1 + len(coded_levels(self._model.schema.categorical[statistic.columns[-1]]))
            own = start + statistic.keys // own_stride * stride + statistic.keys % own_stride
            rows.update(zip(own.tolist(), itertools.count(1), strict=False))
        found = graph.cast(self._look_up(keys, "keys_int64s", rows), np.int32)
        return self._gather([own.values for own in statistics], found, range(len(statistics)), len(statistics))

    def _gather(self, tables: list[np.ndarray], codes: Value, lines: Sequence[int], n_lines: int) -> Value:
        """Look each of `lines` of the int32 `codes` up in its (n_codes, width) table, and stack the channels."""
        graph, widths = self._graph, [table.shape[1] for table in tables]
        lengths = np.repeat([len(table) for table in tables], widths)
        codes = graph.take(codes, np.repeat(lines, widths), n_lines)
        places = graph.op("Add", codes, graph.constant((lengths.cumsum() - lengths)[:, None], np.int32))
        flat = graph.constant(np.concatenate([table.T.ravel() for table in tables]), np.float32)
        channels = graph.op("GatherElements", flat, graph.op("Reshape", places, np.array([-1])))
        return graph.op("Reshape", channels, np.array([sum(widths), -1]))

    @cached_property
    def _levels(self) -> list[list[str]]:
        """For each column, the texts that the graph knows. A text's code is its place here, counted from 1."""
        levels = [dict.fromkeys(coded_levels(column)) for column in self._model.schema.categorical]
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
        known = [{text: code for code, text in enumerate(levels, 1)} for levels in self._levels]
        for own, source in zip(known, self._model.schema.categorical, strict=True):
            own |= {text: own[level] for text, level in source.spellings if level in own}
        texts = dict.fromkeys(text for own in known for text in own)
        numbers = {text: number * n_columns for number, text in enumerate(texts, 1)}
        pairs = {numbers[text] + column: code for column, own in enumerate(known) for text, code in own.items()}
        texts_in = graph.concat(self._tensors["categorical"], axis=1)
        codes = self._look_up(texts_in, "keys_strings", numbers if n_columns > 1 else known[0])
        if n_columns > 1:
            codes = self._look_up(graph.op("Add", codes, np.arange(n_columns)), "keys_int64s", pairs)
        return graph.transpose(graph.cast(codes, np.int32))

    def _look_up(self, keys: Value, attribute: str, table: dict[str, int] | dict[int, int]) -> Value:
        attributes = {attribute: list(table), "values_int64s": list(table.values()), "default_int64": 0}
        return self._graph.op("LabelEncoder", keys, domain=ML_DOMAIN, **attributes)
