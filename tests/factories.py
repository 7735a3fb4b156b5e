"""Random models that need no training, random rows for them, and a plain NumPy reference that scores them.

model = make_model("binary", members=("grownet", "rgf"))
frame = make_frame(model.schema, 100)                   # or make_inputs, for the graph's two arrays
expected = reference_scores(model, *frame_inputs(frame, model.schema))
"""

import dataclasses

import numpy as np
import polars as pl

from growboost.models import (
    LEAKY_SLOPE,
    Category,
    Column,
    Curve,
    Encoder,
    Forest,
    History,
    Link,
    Member,
    Model,
    Network,
    Number,
    Probe,
    Schema,
    Training,
)
from growboost.models.encoder import DAY_OF_WEEK, DAY_OF_YEAR, TIME_OF_DAY

LEVELS = ("Zürich", "東京", "a", "None", "🙂")
CLASSES = {"binary": ("no", "yes"), "multiclass": ("apple", "fig", "pear")}
YEAR_2023 = (1_672_531_200.0, 1_704_067_200.0)


def make_schema(task="regression", *, n_numeric=3, n_categorical=2, n_dates=0, n_levels=5, **fields):
    """Columns `x0`..., `when0`... and `c0`...; those of odd number had gaps in training. `fields` go to `Schema`."""
    numeric = [Column(f"x{i}", "number", None, 0.1 * (i % 2), (-3.0, 3.0), 0.0) for i in range(n_numeric)]
    numeric += [Column(f"when{i}", "datetime", None, 0.1 * (i % 2), YEAR_2023, 1.69e9) for i in range(n_dates)]
    levels = (*LEVELS, *(f"level {i}" for i in range(len(LEVELS), n_levels)))[:n_levels]
    categorical = [
        Column(f"c{i}", "category", None, 0.1 * (i % 2), None, levels[0], levels) for i in range(n_categorical)
    ]
    defaults = {
        "targets": ("y",),
        "numeric": tuple(numeric),
        "categorical": tuple(categorical),
        "classes": CLASSES.get(task, ()),
        "group": "query" if task == "ranking" else None,
    }
    return Schema(task, **defaults | fields)


def make_model(task="regression", *, members=("grownet",), link=None, schema=None, seed=0, size=None, **columns):
    """A model with one member for each "grownet" or "rgf" in `members`.

    `columns` go to `make_schema`, unless a `schema` is given. `link` is a `Link` or its name. `size` may hold
    n_learners, n_layers, d_hidden, n_knots, width, n_trees and n_leaves.
    """
    schema = schema or make_schema(task, **columns)
    rng = np.random.default_rng(seed)
    size = {"n_learners": 3, "n_layers": 2, "d_hidden": 8, "n_knots": 9, "width": 3, "n_trees": 6, "n_leaves": 5} | (
        size or {}
    )
    link = link or {"binary": "logistic", "multiclass": "softmax"}.get(schema.task)
    link = link or ("sort" if len(schema.quantiles) > 1 else "identity")
    link = Link(link) if isinstance(link, str) else link
    n_scores = len(schema.classes or schema.outputs)
    n_raw = 1 if link.name == "logistic" else n_scores
    weights = rng.uniform(1, 2, len(members))
    history = History("stage", "loss", (1, 2, 3), (0.9, 0.7, 0.6), (0.95, 0.8, 0.75), 3)
    built = []
    for kind, weight in zip(members, weights / weights.sum(), strict=True):
        encoder = _encoder(schema, kind == "grownet", size, rng)
        x = encode(encoder, *make_inputs(schema, 50, seed))
        if kind == "grownet":
            built.append(Member(encoder, _network(x.shape[1], n_raw, size, rng), link, history, float(weight)))
        else:
            leaves = dataclasses.replace(history, unit="leaves")
            built.append(Member(encoder, _forest(x, n_raw, size, rng), link, leaves, float(weight)))
    baseline = (1 / n_scores if schema.classes else link.shift[0],) * n_scores
    training = Training(1000, baseline, tuple(abs(scale) for scale in link.scale), split="a random fifth of the rows")
    return with_probe(Model(schema, tuple(built), None, training))


def with_probe(model):
    """The model with fresh probe rows, for use after its members were changed."""
    numeric, categorical = make_inputs(model.schema, 32, seed=99, odd=0.3)
    probe = Probe(numeric, tuple(map(tuple, categorical)), reference_scores(model, numeric, categorical))
    return dataclasses.replace(model, probe=probe)


def make_inputs(schema, n_rows, seed=0, *, odd=0.0):
    """(numeric, categorical). A share `odd` of the values are gaps, infinities, far values or unseen text."""
    rng = np.random.default_rng([seed, 1])
    numeric = np.empty((n_rows, len(schema.numeric)))
    for index, column in enumerate(schema.numeric):
        low, high = column.usual
        values = (low + high) / 2 + (high - low) / 6 * rng.standard_normal(n_rows).clip(-3, 3)
        unusual = [np.nan, np.nan, np.inf, -np.inf, 1e300, -1e6] if column.type == "number" else [np.nan, -1e8]
        values = values if column.type == "number" else values.round()
        numeric[:, index] = np.where(rng.random(n_rows) < odd, rng.choice(unusual, n_rows), values)
    categorical = np.empty((n_rows, len(schema.categorical)), object)
    for index, column in enumerate(schema.categorical):
        values = np.array(column.levels, object)[rng.integers(len(column.levels), size=n_rows)]
        unusual = np.array(["", "never seen"], object)[rng.integers(2, size=n_rows)]
        categorical[:, index] = np.where(rng.random(n_rows) < odd, unusual, values)
    return numeric, categorical


def make_frame(schema, n_rows, seed=0, *, odd=0.0):
    """The rows of `make_inputs` as a user has them: named columns, nulls for gaps, and real datetimes."""
    numeric, categorical = make_inputs(schema, n_rows, seed, odd=odd)
    series = []
    for column, values in zip(schema.numeric, numeric.T, strict=True):
        numbers = pl.Series(column.name, values).fill_nan(None)
        is_time = column.type == "datetime"
        series.append((numbers.cast(pl.Int64) * 1000).cast(pl.Datetime("ms")) if is_time else numbers)
    for column, texts in zip(schema.categorical, categorical.T, strict=True):
        series.append(pl.Series(column.name, texts.tolist(), pl.String).replace("", None))
    return pl.DataFrame(series)


def frame_inputs(frame, schema):
    """Undo `make_frame`."""
    plain = frame.with_columns(pl.selectors.datetime().dt.epoch("s"))
    numeric = np.array([plain[column.name].cast(pl.Float64).to_numpy() for column in schema.numeric], np.float64)
    categorical = np.array([plain[column.name].fill_null("").to_list() for column in schema.categorical], object)
    return numeric.reshape(len(schema.numeric), len(frame)).T, categorical.reshape(len(categorical), len(frame)).T


def reference_scores(model, numeric, categorical):
    """(n_rows, n_scores), in double, straight from the definitions in growboost.models."""
    total = 0.0
    for member in model.members:
        x = encode(member.encoder, numeric, categorical)
        raw = _network_scores(member.body, x) if isinstance(member.body, Network) else _forest_scores(member.body, x)
        total = total + member.weight * member.link(raw)
    return total


def encode(encoder, numeric, categorical):
    """(n_rows, n_channels), in double."""
    channels = []
    with np.errstate(over="ignore", invalid="ignore"):
        for number in encoder.numbers:
            x = number.cycle(numeric[:, number.column]) if number.cycle else numeric[:, number.column]
            if (curve := number.curve) is None:
                channels.append(x)
                continue
            x = ((x - curve.centre) * curve.scale).astype(np.float32).astype(np.float64)
            for values, gap in zip(curve.values.T, curve.gap, strict=True):
                channels.append(np.where(np.isnan(x), gap, np.interp(x, curve.knots, values)))
    for category in encoder.categories:
        rows = {level: row for row, level in enumerate(category.levels, 1)}
        channels += list(category.values[[rows.get(text, 0) for text in categorical[:, category.column]]].T)
    return np.array(channels, np.float64).T


def _network_scores(network, x):
    n_learners, n_layers, d_hidden = network.biases.shape
    raw = np.tile(network.constant.astype(np.float64), (len(x), 1))
    hidden = np.zeros((len(x), d_hidden))
    for k in range(n_learners):
        z = x @ network.input_weights[:, k] + hidden @ network.weights[k, 0] + network.biases[k, 0]
        for layer in range(1, n_layers):
            z = np.where(z > 0, z, LEAKY_SLOPE * z) @ network.weights[k, layer] + network.biases[k, layer]
        hidden = np.maximum(z, 0)
        raw += network.boost_rates[k] * (hidden @ network.heads[k])
    return raw


def _forest_scores(forest, x):
    raw = np.tile(forest.constant, (len(x), 1))
    for root, output in zip(forest.starts[:-1], forest.output, strict=True):
        node = np.full(len(x), root)
        while (inner := forest.feature[node] >= 0).any():
            value = x[np.arange(len(x)), forest.feature[node]]
            left = np.where(np.isnan(value), forest.gap_left[node], value <= forest.threshold[node])
            node = np.where(inner, root + forest.left[node] + ~left, node)
        raw[:, output] += forest.value[node]
    return raw


def _normal(rng, *shape, scale=1.0):
    return (scale * rng.standard_normal(shape)).astype(np.float32)


def _encoder(schema, with_curves, size, rng):
    """Every member has the same knots and levels, as in a bag. Every third curve is narrow."""
    numbers = []
    for index, column in enumerate(schema.numeric):
        for cycle in (None, TIME_OF_DAY, DAY_OF_WEEK, DAY_OF_YEAR) if column.type == "datetime" else (None,):
            low, high = (0, cycle.length) if cycle else column.usual
            n_knots, width = (2, 1) if len(numbers) % 3 == 2 else (size["n_knots"], size["width"])
            sample = np.random.default_rng(len(numbers)).standard_normal(1000)
            knots = np.quantile(sample, np.linspace(0, 1, n_knots)).astype(np.float32)
            values = _normal(rng, n_knots, width, scale=2 / np.sqrt(n_knots)).cumsum(axis=0)
            curve = Curve((low + high) / 2, 6 / (high - low), knots, values, _normal(rng, width))
            numbers.append(Number(index, cycle, curve if with_curves else None))
    categories = []
    for index, column in enumerate(schema.categorical):
        levels = (*column.levels, "") if column.gap_rate else column.levels
        width = size["width"] + index % 2 if with_curves else 1
        categories.append(Category(index, levels, _normal(rng, 1 + len(levels), width)))
    return Encoder(tuple(numbers), tuple(categories))


def _network(n_channels, n_raw, size, rng):
    n_learners, n_layers, d_hidden = size["n_learners"], size["n_layers"], size["d_hidden"]
    weights = _normal(rng, n_learners, n_layers, d_hidden, d_hidden, scale=d_hidden**-0.5)
    weights[:1, 0] = 0
    return Network(
        _normal(rng, n_channels, n_learners, d_hidden, scale=n_channels**-0.5),
        weights,
        _normal(rng, n_learners, n_layers, d_hidden, scale=0.3),
        _normal(rng, n_learners, d_hidden, n_raw, scale=(d_hidden * max(n_learners, 1)) ** -0.5),
        rng.uniform(0.5, 1.5, n_learners).astype(np.float32),
        _normal(rng, n_raw, scale=0.3),
    )


def _forest(x, n_raw, size, rng):
    """Trees that split at values of the encoded rows `x`."""
    n_trees, n_nodes = size["n_trees"], 2 * size["n_leaves"] - 1
    feature, left = np.full((n_trees, n_nodes), -1, np.int32), np.zeros((n_trees, n_nodes), np.int32)
    for tree in range(n_trees):
        for child in range(1, n_nodes, 2):
            node = rng.choice(np.flatnonzero(feature[tree, :child] < 0))
            feature[tree, node], left[tree, node] = rng.integers(x.shape[1]), child
    feature = feature.ravel()
    return Forest(
        starts=np.arange(n_trees + 1, dtype=np.int32) * n_nodes,
        output=np.arange(n_trees, dtype=np.int32) % n_raw,
        feature=feature,
        threshold=x[rng.integers(len(x), size=len(feature)), feature],
        gap_left=rng.random(len(feature)) < 0.5,
        left=left.ravel(),
        value=np.where(feature < 0, rng.standard_normal(len(feature)) / np.sqrt(max(n_trees, 1)), 0.0),
        gain=np.where(feature < 0, 0.0, rng.random(len(feature))),
        constant=0.3 * rng.standard_normal(n_raw),
    )
