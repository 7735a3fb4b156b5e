"""Made-up tables whose target shows in their words."""

import numpy as np
import polars as pl

FILLERS = [first + second for first in ("ba", "ko", "mi", "tu", "re", "sa") for second in ("dor", "lin", "pet", "vam")]
ODD_TEXTS = [
    *("", " \n", "?", "GREAT!", " Great, not great ", "never-seen wörds", "很好。", "ดีมาก", "🙂🙂", "a\x00great\x1fb"),
    "awful " * 400,
]


def sentences(rng, n_rows, n_words=8):
    return [" ".join(rng.choice(FILLERS, n_words)) for _ in range(n_rows)]


def reviews(n_rows=600, seed=0, noise=0.3):
    """`y` is `x`, plus 2 for great, less 2 for awful, and the other way round after not. `note` tells nothing."""
    rng = np.random.default_rng(seed)
    x, mood, negated = rng.normal(size=n_rows), rng.choice([-1, 1], n_rows), rng.random(n_rows) < 0.25
    verdicts = [
        "not " * int(flip) + rng.choice(["great", "Great"] if sign > 0 else ["awful", "AWFUL"])
        for sign, flip in zip(mood, negated, strict=True)
    ]
    parts = zip(sentences(rng, n_rows, 3), verdicts, sentences(rng, n_rows, 3), strict=True)
    y = x + 2 * mood * (1 - 2 * negated) + noise * rng.normal(size=n_rows)
    return pl.DataFrame(
        {"x": x, "review": [f"{a} {b}, {c}." for a, b, c in parts], "note": sentences(rng, n_rows), "y": y}
    )


def tagged(n_rows=500, seed=0):
    """`y` is 3 with the tag "on sale", less 3 with "red"."""
    rng = np.random.default_rng(seed)
    names = ["on sale", "red", "sale", "c++", *FILLERS[:6]]
    tags = [rng.choice(names, rng.integers(5), replace=False).tolist() for _ in range(n_rows)]
    y = [3 * ("on sale" in own) - 3 * ("red" in own) + rng.normal(scale=0.1) for own in tags]
    return pl.DataFrame({"tags": tags, "x": rng.normal(size=n_rows), "y": y})
