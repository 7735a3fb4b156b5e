"""From the graph's inputs to raw numbers and looked-up categories.

Inside the graph a tensor is (n_lines, n_rows): rows come last, so that every operator runs along long, whole lines.
"""

import itertools
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from growboost.export.builder import Builder, Value
from growboost.export.text import add_bags, add_trimmed, without_spare_row
from growboost.models import Bag, Category, Derived, Encoder, Model, Statistic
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
        self._texts = [index for index, column in enumerate(model.schema.categorical) if column.has_words]
        self._derived = cache(self._add_derived)

    def numbers(self, encoder: Encoder) -> Value:
        """Return the (n_numbers, n_rows) doubles that enter the curves, or the trees."""
        graph, numbers, parts = self._graph, encoder.numbers, []
        n_columns = len(self._model.schema.numeric) + sum(own.width for own in encoder.derived)
        if self._tensors["numeric"]:
            parts.append(self._numeric)
        if encoder.derived:
            parts.append(graph.cast(self._derived(encoder.derived), np.float64))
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

    @cached_property
    def _numeric(self) -> Value:
        """The (n_numeric, n_rows) doubles, with NaN for each number that stands for a gap."""
        graph, gaps = self._graph, [column.gap_numbers for column in self._model.schema.numeric]
        raw = graph.transpose(graph.concat(self._tensors["numeric"], axis=1))
        raw = raw if self._dtype == "float64" else graph.cast(raw, np.float64)
        for gap in dict.fromkeys(itertools.chain(*gaps)):
            marks = np.array([[gap if gap in own else np.nan] for own in gaps], self._dtype).astype(np.float64)
            raw = graph.op("Where", graph.op("Equal", raw, marks), np.array(np.nan), raw)
        return raw

    def _add_derived(self, derived: tuple[Derived, ...]) -> Value:
        """Return the (n_values, n_rows) float32 values."""
        parts = []
        for _, alike in itertools.groupby(derived, type):
            run = list(alike)
            if bags := [own for own in run if isinstance(own, Bag)]:
                parts.append(add_bags(self._graph, self._trimmed, self._texts, bags))
            else:
                parts.append(self._statistics([own for own in run if isinstance(own, Statistic)]))
        return self._graph.concat(parts)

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
        rows: dict[int, int] = {}
        for statistic, start, stride in zip(statistics, starts, strides, strict=True):
            # The graph may know more texts than a statistic's own codes count, so a pair's keys are spread out anew.
            own_stride = 1 + len(coded_levels(self._model.schema.categorical[statistic.columns[-1]]))
            own = start + statistic.keys // own_stride * stride + statistic.keys % own_stride
            rows.update(zip(own.tolist(), itertools.count(1), strict=False))
        found = graph.cast(graph.look_up(keys, rows), np.int32)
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
        strings, order = graph.concat(self._tensors["categorical"], axis=1), np.arange(n_columns)
        if self._texts:
            others = np.delete(order, self._texts)
            parts = [graph.op("Gather", strings, others, axis=1)] if len(others) else []
            strings = graph.concat([*parts, without_spare_row(graph, self._trimmed)], axis=1)
            order = np.append(others, self._texts)
        codes = graph.look_up(strings, numbers if n_columns > 1 else known[0])
        if n_columns > 1:
            codes = graph.look_up(graph.op("Add", codes, order), pairs)
        codes = graph.take(graph.transpose(graph.cast(codes, np.int32)), np.argsort(order), n_columns)
        if self._texts or self._levels != [list(coded_levels(column)) for column in self._model.schema.categorical]:
            return codes
        return graph.concat([codes, graph.given_codes(n_columns)], axis=1)  # The schema alone tells a host these codes.

    @cached_property
    def _trimmed(self) -> Value:
        """The columns of text and of lists, as `add_trimmed` gives them."""
        strings = self._graph.concat(self._tensors["categorical"], axis=1)
        return add_trimmed(
            self._graph, self._graph.op("Gather", strings, np.array(self._texts), axis=1), len(self._texts)
        )
