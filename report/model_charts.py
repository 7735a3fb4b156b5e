"""Charts of the model itself: its error as it grew, its members' weights, and each learner's part."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from growboost.export.graph import build_graph
from growboost.metrics.catalog import label_of
from growboost.metrics.display import count, share
from growboost.models import History, Link, Member, Model, Network, Training
from growboost.models.graph.decision import Decision
from growboost.models.graph.tensors import Layout
from growboost.report.chart import INK, MAIN, MUTED, SECOND, Chart, Ticks, count_along_x, finish, name_rows, new_axes
from growboost.serve import Predictor
from growboost.serve.analysis.sample import LabelledRows

LEARNER_ROWS = 1000
MAX_LEARNER_SCORES = 32  # Raw scores a learner. With more classes than this, an even selection stands for all.


def model_charts(model: Model, sample: LabelledRows) -> Iterator[Chart]:
    kinds = dict.fromkeys(map(kind_of, model.members))
    for kind in kinds:
        # The members of a bag that trained together share one history.
        histories = list(dict.fromkeys(m.history for m in model.members if kind_of(m) == kind and m.history.steps))
        if histories:
            yield _growth(kind, histories, "full" if len(kinds) == 1 else "half")
    if len({member.weight for member in model.members}) > 1 or len(kinds) > 1:
        yield _weights(model.members)
    networks = [member for member in model.members if isinstance(member.body, Network) and member.body.boost_rates.size]
    if networks:
        which = f" Shown for the first of {len(networks)} GrowNets." if len(networks) > 1 else ""
        yield from _learners(model, networks[0], sample, which)


def kind_of(member: Member) -> str:
    return "GrowNet" if isinstance(member.body, Network) else "Forest"


def describe_size(member: Member) -> str:
    body = member.body
    if isinstance(body, Network):
        n_learners, n_layers, d_hidden = body.biases.shape
        return f"{count(n_learners, 'learner')} with {count(n_layers, 'hidden layer')} of {count(d_hidden, 'unit')}"
    return f"{count(len(body.output), 'tree')} with {count(int((body.feature < 0).sum()), 'leaf', 'leaves')}"


def learner_parts(model: Model, member: Member, sample: LabelledRows) -> np.ndarray:
    """(n_rows, n_learners, n_raw): what each learner adds to the raw scores, its boost rate included.

    The same network is exported with an output for each learner, so that the graph does the arithmetic.
    """
    network = member.body
    assert isinstance(network, Network)
    n_learners, d_hidden, n_raw = network.heads.shape
    own_heads = network.heads[..., :: -(-n_raw // MAX_LEARNER_SCORES)]
    heads = np.einsum("khr,kj->khjr", own_heads, np.eye(n_learners, dtype=np.float32)).reshape(n_learners, d_hidden, -1)
    body = replace(network, heads=heads, constant=np.zeros(heads.shape[2], np.float32))
    targets = tuple(map(str, range(heads.shape[2])))
    schema = replace(model.schema, task="regression", targets=targets, classes=(), quantiles=())
    split = Model(schema, (replace(member, body=body, link=Link("identity"), weight=1.0),), model.probe, Training())
    predictor = Predictor(build_graph(split, Layout(), Decision()), device="cpu")
    return predictor.scores(sample.numeric, sample.categorical).reshape(len(sample), n_learners, -1)


def _growth(kind: str, histories: list[History], size: str) -> Chart:
    by_stage, label = histories[0].unit == "stage", label_of(histories[0].metric)
    axes = new_axes("Stage" if by_stage else "Leaves", label[:1].upper() + label[1:], size=size)
    count_along_x(axes)
    for history in histories:
        marker = "o" if len(history.steps) <= 12 else ""
        for errors, colour in ((history.train, MUTED), (history.valid, MAIN)):
            axes.plot(history.steps[: len(errors)], errors, color=colour, marker=marker, markersize=4)
        axes.axvline(history.chosen, color=SECOND, linewidth=1.2, linestyle="--")
    validated = any(history.valid for history in histories)
    chosen = ", ".join(f"{step:,}" for step in sorted({history.chosen for history in histories}))
    legend = [("Training", MUTED), *[("Validation", MAIN)] * validated, (f"Chosen: {chosen}", SECOND)]
    caption = "Lower is better. The mark shows the size that was kept."
    if len(histories) > 1:
        caption += f" Each of the {len(histories)} members has its own lines."
    return finish(axes, f"{kind} error by {'stage' if by_stage else 'number of leaves'}", caption, legend)


def _weights(members: tuple[Member, ...]) -> Chart:
    kinds = list(map(kind_of, members))
    totals = Counter(kinds)
    names = [f"{kind} {kinds[:end].count(kind)}" if totals[kind] > 1 else kind for end, kind in enumerate(kinds, 1)]
    axes = new_axes("Weight", size="full", height=60 + 26 * len(members))
    weights = [member.weight for member in members]
    bars = axes.barh(range(len(members)), weights, 0.66, color=MAIN)
    axes.bar_label(bars, list(map(share, weights)), padding=5, color=INK)
    name_rows(axes, names, 20)
    axes.set_xlim(0, 1.2 * max(weights))
    axes.xaxis.set_major_formatter(Ticks(percent=True))
    return finish(axes, "Members' weights", "A score is the weighted mean of the members' scores.")


def _learners(model: Model, member: Member, sample: LabelledRows, which: str) -> Iterator[Chart]:
    assert isinstance(member.body, Network)
    movement = np.sqrt(learner_parts(model, member, sample.some(LEARNER_ROWS)).var(axis=0).mean(axis=1))
    for title, y_label, values, caption in (
        ("Boost rates", "Boost rate", member.body.boost_rates, "The factor on each learner's output."),
        (
            "What each learner adds",
            "Spread of its part",
            movement,
            "How much each learner's part of the raw score varies from row to row, in the finished model.",
        ),
    ):
        axes = new_axes("Learner", y_label)
        count_along_x(axes)
        axes.bar(np.arange(len(values)) + 1, values, min(0.75, 0.25 * len(values)), color=MAIN)
        axes.set_xlim(0.2, len(values) + 0.8)
        axes.grid(False, axis="x")
        yield finish(axes, title, caption + which)
