"""Tables whose targets follow a random model's own scores, and names that could be taken for markup."""

import dataclasses

import numpy as np
import polars as pl
from factories import frame_inputs, make_frame, make_schema, reference_scores

ODD_NAMES = (
    '</text></svg><script>document.title="ran"</script>',
    "cost in $ of $\\frac{a",
    "[bold red]x[/] {{ 7 * 7 }}",
    "\x1b[2Jtwo\nlines",
    "過去十二か月間における顧客一人当たりの平均購入金額(税込み、返品分を除く)" * 2,
    "متوسط الإنفاق الشهري",
    "_a & 'b'",
)


def labelled_frame(model, n_rows, seed=0, *, odd=0.0):
    """Return the frame and the model's scores for it, by the plain reference."""
    schema, random = model.schema, np.random.default_rng(seed)
    frame = make_frame(schema, n_rows, seed, odd=odd)
    scores = reference_scores(model, *frame_inputs(frame, schema))
    noise = random.normal(size=(n_rows, len(schema.targets))) * scores.std() / 2
    if schema.classes:
        drawn = (np.log(scores) + random.gumbel(size=scores.shape)).argmax(axis=1)
        columns = {schema.targets[0]: [schema.classes[index] for index in drawn]}
    elif schema.task == "ranking":
        grades = (scores + noise - scores.mean())[:, 0] / (scores.std() or 1)
        columns = {schema.targets[0]: grades.round().clip(0, 4), schema.group: np.arange(n_rows) % (n_rows // 12 + 1)}
    else:
        means = scores.mean(axis=1, keepdims=True) if schema.quantiles else scores
        columns = dict(zip(schema.targets, (means + noise).T, strict=True))
    if schema.weight:
        columns[schema.weight] = random.uniform(0.5, 2, n_rows)
    return frame.hstack(pl.DataFrame(columns)), scores


def odd_schema(n_classes):
    """Every column, category, label and the target has one of `ODD_NAMES` in it."""
    classes = tuple(f"{ODD_NAMES[index % len(ODD_NAMES)]} {index}" for index in range(n_classes))
    task = "binary" if n_classes == 2 else "multiclass"
    schema = make_schema(task, n_numeric=5, classes=classes, targets=(f"{ODD_NAMES[0]} y",))
    columns = [dataclasses.replace(column, name=name) for column, name in zip(schema.columns, ODD_NAMES, strict=True)]
    categorical = tuple(dataclasses.replace(column, levels=ODD_NAMES, typical=ODD_NAMES[0]) for column in columns[5:])
    left_out = {f"{ODD_NAMES[0]} id": "id-like text"}
    return dataclasses.replace(schema, numeric=tuple(columns[:5]), categorical=categorical, left_out=left_out)
