"""The graph's channels of a text against the trainer's, and both against a plain loop."""

import itertools
import re
import subprocess
import sys

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from growboost.export.builder import Builder
from growboost.export.text import LONG_CHARACTERS, add_bags, add_trimmed, without_spare_row
from growboost.models import Bag, Vocabulary
from growboost.models.text import ITEM, PADDING, WORD
from growboost.train.features.text.bags import LARGEST_VALUE, bag_values

SPELLINGS = {"a": 1, "A": 1, "ab": 2, "é": 3, "e\u0301": 3, "好": 4, "!": 5, "ก": 6, "a b": 7}
PAIRS = [(1, 1), (1, 2), (2, 5), (4, 4), (4, 6)]
TEXTS = st.lists(st.sampled_from([*SPELLINGS, *PADDING, ",", "\0"]) | st.characters(codec="utf-8")).map("".join)


def make_bag(column, pattern, pairs):
    keys = np.array([8 * first + second for first, second in pairs], np.int64)
    vocabulary = Vocabulary(pattern, tuple(SPELLINGS), np.array(list(SPELLINGS.values())), keys)
    values = np.random.default_rng(column).integers([-LARGEST_VALUE] * 2 + [0], LARGEST_VALUE, (len(vocabulary), 3))
    return Bag((column,), vocabulary, values.astype(np.int16))


BAGS = make_bag(0, WORD, PAIRS), make_bag(1, ITEM, [])


@pytest.fixture(scope="module")
def content():
    graph = Builder()
    trimmed = add_trimmed(graph, graph.input("texts", object, 2), 2)
    graph.output(graph.transpose(add_bags(graph, trimmed, [0, 1], BAGS)), "channels", np.float32, 6)
    graph.output(without_spare_row(graph, trimmed), "trimmed", object, 2)
    return ir.to_proto(graph.finish({})).SerializeToString()


@pytest.fixture(scope="module")
def session(content):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, options)


def plain_values(bag, text):
    words = [SPELLINGS.get(word, 0) for word in re.findall(bag.vocabulary.pattern, text)]
    pairs = [pair for pair in itertools.pairwise(words) if pair in PAIRS and len(bag.vocabulary.pairs)]
    terms = [word - 1 for word in words if word] + [7 + PAIRS.index(pair) for pair in pairs]
    sums = bag.values[terms].sum(axis=0, dtype=np.float64)
    return sums / np.sqrt(1 + sums[-1])


@given(st.lists(TEXTS, max_size=5))
@example([])
@example(["", " "])
@example(["a ab!", "", "好好ก a " * LONG_CHARACTERS, "a b\n ab "])
def test_graph_trainer_and_plain_loop_agree_to_the_bit(session, texts):
    channels, trimmed = session.run(None, {"texts": np.array([texts, texts], object).T})
    assert trimmed[:, 0].tolist() == [text.strip(PADDING) for text in texts]
    assert_array_equal(channels, np.hstack([bag_values(bag, pl.Series(texts, dtype=pl.String)) for bag in BAGS]))
    plain = [np.hstack([plain_values(bag, text) for bag in BAGS]) for text in texts]
    assert_array_equal(channels, np.array(plain, np.float32).reshape(-1, 6))


def test_both_engines_class_every_character_alike(session):
    """Between two letters a character makes one word, two words, or three, and so no term, a pair, or two words."""
    codes = [*range(0xD800), *range(0xE000, 0x10000), *range(0x10000, 0x110000, 0xFF)]
    texts = [f"a{chr(code)}a" for code in codes]
    (channels,) = session.run(["channels"], {"texts": np.array([texts, texts], object).T})
    assert_array_equal(channels[:, :3], bag_values(BAGS[0], pl.Series(texts)))


def test_graph_passes_the_full_checker(content):
    onnx.checker.check_model(content, full_check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_megabyte_does_not_pad_its_batch(content, tmp_path):
    (tmp_path / "graph").write_bytes(content)
    code = (
        "import sys, numpy, onnxruntime; texts = numpy.full((200, 2), 'a', object); texts[7, 0] = 'a ab ' * 200_000;"
        "onnxruntime.InferenceSession(sys.argv[1]).run(None, {'texts': texts}); print(open('/proc/self/status').read())"
    )
    status = subprocess.check_output([sys.executable, "-c", code, tmp_path / "graph"], text=True)
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 400_000  # In kB. Padded, the words alone would take 2.5 GB.
