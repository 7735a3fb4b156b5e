"""The exported graph, in plain onnxruntime, against the NumPy reference."""

import dataclasses

import numpy as np
import onnx
import onnxruntime
import pytest
from factories import make_inputs, make_model, reference_scores, with_probe
from hypothesis import given, settings
from hypothesis import strategies as st

from growboost.export import graph_bytes
from growboost.models import LINKS, Curve, Encoder, InputError, Link, Number

KINDS = [("grownet",), ("rgf",), ("grownet", "grownet", "grownet"), ("grownet", "rgf")]
LINK_CASES = {
    "identity": {},
    "exp": {},
    "softplus": {},
    "sigmoid": {"targets": ("y", "z")},
    "sort": {"quantiles": (0.1, 0.5, 0.9)},
    "logistic": {"task": "binary"},
    "softmax": {"task": "multiclass"},
    "one_vs_rest": {"task": "multiclass"},
}


def run(content, numeric, categorical):
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    feed = {name: array for name, array in [("numeric", numeric), ("categorical", categorical)] if array.shape[1]}
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, feed), strict=True))


def assert_matches(model, inputs=None):
    inputs = inputs or make_inputs(model.schema, 300, seed=1, odd=0.1)
    outputs = run(graph_bytes(model), *inputs)
    scores = outputs.get("probabilities", outputs["prediction"])
    np.testing.assert_allclose(scores, reference_scores(model, *inputs), rtol=1e-5, atol=1e-5)


def with_member(model, **fields):
    return with_probe(dataclasses.replace(model, members=(dataclasses.replace(model.members[0], **fields),)))


def with_body(model, **fields):
    return with_member(model, body=dataclasses.replace(model.members[0].body, **fields))


def operators(model):
    return [node.op_type for node in onnx.load_from_string(graph_bytes(model)).graph.node]


@pytest.mark.parametrize("members", KINDS, ids="+".join)
@pytest.mark.parametrize("link", LINKS)
def test_every_link_and_kind_matches_the_reference(link, members):
    assert_matches(make_model(link=link, members=members, n_dates=1, **LINK_CASES[link]))


@pytest.mark.parametrize("link", LINKS)
def test_file_passes_the_full_checker_and_takes_zero_rows(link):
    model = make_model(link=link, members=("grownet", "rgf"), n_dates=1, **LINK_CASES[link])
    content = graph_bytes(model)
    proto = onnx.load_from_string(content)
    onnx.checker.check_model(proto, full_check=True)
    assert proto.ir_version == 8
    assert {opset.domain: opset.version for opset in proto.opset_import} == {"": 17, "ai.onnx.ml": 3}
    assert run(content, *make_inputs(model.schema, 0))["prediction"].shape == (0, len(model.schema.outputs))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    counts=st.tuples(st.integers(0, 5), st.integers(0, 3), st.integers(0, 2)).filter(any),
    members=st.lists(st.sampled_from(["grownet", "rgf"]), min_size=1, max_size=3),
    size=st.fixed_dictionaries(
        {
            "n_learners": st.integers(0, 4),
            "n_layers": st.integers(1, 4),
            "d_hidden": st.integers(1, 20),
            "n_knots": st.integers(2, 300),
            "width": st.integers(1, 5),
            "n_trees": st.integers(0, 4),
            "n_leaves": st.integers(1, 6),
        }
    ),
    task=st.sampled_from(["regression", "binary", "multiclass", "ranking"]),
)
def test_any_shape_matches_the_reference(counts, members, size, task):
    columns = dict(zip(["n_numeric", "n_categorical", "n_dates"], counts, strict=True))
    assert_matches(make_model(task, members=members, size=size, **columns))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    knots=st.lists(
        st.floats(-(2.0**100), 2.0**100, width=32).filter(lambda knot: knot == 0 or abs(knot) > 1e-20)
        | st.floats(-4, 4).map(lambda knot: float(np.float32(round(knot, 4)))),
        min_size=2,
        max_size=70,
        unique=True,
    )
)
def test_curves_are_right_at_beside_and_between_any_knots(knots):
    knots = np.sort(np.array(knots, np.float32))
    values = np.random.default_rng(0).standard_normal((len(knots) + 1, 3)).astype(np.float32)
    encoder = Encoder((Number(0, curve=Curve(0.0, 1.0, knots, values[1:], values[0])),), ())
    model = with_member(make_model(n_numeric=1, n_categorical=0), encoder=encoder)
    beside = [np.nextafter(knots, np.float32(end)) for end in (-np.inf, np.inf)]
    extremes = np.array([np.nan, np.inf, -np.inf, 1e300, -3e38, -(2.0**121)])
    x = np.concatenate([knots, *beside, knots[1:] / 2 + knots[:-1] / 2, extremes])
    assert_matches(model, (x[:, None], np.empty((len(x), 0), object)))


@pytest.mark.parametrize("kind", ["grownet", "rgf"])
def test_large_target_keeps_its_small_differences(kind):
    model = make_model(members=(kind,), link=Link("identity", (2.0,), (1.7e9,)))
    inputs = make_inputs(model.schema, 100)
    actual = run(graph_bytes(model), *inputs)["prediction"]
    np.testing.assert_allclose(actual, reference_scores(model, *inputs), rtol=0, atol=2e-5)


def test_forest_routes_values_at_and_next_to_each_threshold():
    model = make_model(members=("rgf",), n_numeric=1, n_categorical=0)
    thresholds = 1_700_000_000.5 + model.members[0].body.threshold
    x = np.r_[thresholds, np.nextafter(thresholds, np.inf), np.nextafter(thresholds, -np.inf), np.nan]
    assert_matches(with_body(model, threshold=thresholds), (x[:, None], np.empty((len(x), 0), object)))


def test_forest_routes_gaps_zeros_and_infinities_whichever_way_its_gaps_go():
    model = make_model(members=("rgf",), n_numeric=1, n_categorical=0, size={"n_trees": 60, "n_leaves": 2})
    odd = np.array([0.0, -0.0, np.inf, -np.inf, 1.5, -1.5, 5e-324, -5e-324, 1e308, -1e308])
    thresholds = np.resize(odd, len(model.members[0].body.threshold))
    x = np.r_[odd, np.nextafter(odd, 7), np.nan]
    for gap_left in (False, True):
        changed = with_body(model, threshold=thresholds, gap_left=np.full(len(thresholds), gap_left))
        assert_matches(changed, (x[:, None], np.empty((len(x), 0), object)))


def test_tiny_probabilities_keep_their_digits():
    model = with_body(make_model("binary"), constant=np.array([-25], np.float32))
    inputs = make_inputs(model.schema, 50)
    actual = run(graph_bytes(model), *inputs)["probabilities"]
    np.testing.assert_allclose(actual, reference_scores(model, *inputs), rtol=1e-4)


@pytest.mark.parametrize(
    "classes", [("pear", "東京", "🙂"), (10, 2, -1), (0.5, 1.0, 2.5), (False, True), (1, 2**63 - 1)]
)
def test_labels_come_back_as_given(classes):
    model = make_model("binary" if len(classes) == 2 else "multiclass", classes=classes, link="softmax")
    inputs = make_inputs(model.schema, 200)
    labels = run(graph_bytes(model), *inputs)["prediction"][:, 0].tolist()
    assert labels == [classes[index] for index in reference_scores(model, *inputs).argmax(axis=1)]
    assert {type(label) for label in labels} == {type(classes[0])}


def test_members_may_know_different_levels_and_skip_columns():
    model = make_model(members=("grownet", "rgf"), n_categorical=3, n_dates=1)
    network, forest = model.members
    first, _, last = forest.encoder.categories
    other = dataclasses.replace(first, levels=("never seen", *first.levels[:0:-1]))
    forest = dataclasses.replace(forest, encoder=Encoder(forest.encoder.numbers[::-1], (last, other, other)))
    assert_matches(with_probe(dataclasses.replace(model, members=(network, forest))))


@pytest.mark.parametrize("seed", range(8))
def test_units_that_nothing_reads_are_left_out(seed):
    model = make_model(size={"n_learners": 5, "n_layers": 1 + seed % 3, "d_hidden": 4}, seed=seed)
    body, rng = model.members[0].body, np.random.default_rng(seed)
    weights = body.weights * (rng.random((*body.biases.shape, 1)) < 0.4)
    sparse = with_body(model, weights=weights, heads=body.heads * (rng.random((5, 4, 1)) < 0.3))
    assert_matches(sparse)

    def n_weights(model):
        graph = onnx.load_from_string(graph_bytes(model)).graph
        return sum(np.prod(tensor.dims) for tensor in graph.initializer)

    assert n_weights(sparse) < n_weights(model)


def test_a_bag_searches_its_knots_and_looks_up_its_texts_once():
    one, bag = operators(make_model()), operators(make_model(members=("grownet",) * 4))
    for operator in ("LabelEncoder", "Softsign", "GreaterOrEqual"):
        assert bag.count(operator) == one.count(operator) > 0


def test_more_columns_add_no_nodes():
    assert operators(make_model(n_numeric=60, n_categorical=40)) == operators(make_model())


@pytest.mark.parametrize("fault", [1e-2, np.nan])
def test_a_graph_that_disagrees_with_the_trainer_is_refused(fault):
    model = make_model()
    model.probe.scores[7] += fault
    with pytest.raises(InputError, match="probe row"):
        graph_bytes(model)
