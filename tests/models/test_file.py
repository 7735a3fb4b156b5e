import dataclasses
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from growboost.models import InputError, load_model, save_model
from growboost.models.file import FORMAT_VERSION, save_record
from growboost.models.records import flatten, restore

BLEND = Path(__file__).parent / "version_1" / "blend.growboost"


def rewritten(path, **changes):
    with safetensors.safe_open(BLEND, "numpy") as file:
        header = json.loads(file.metadata()["growboost"]) | changes
    safetensors.numpy.save_file(safetensors.numpy.load_file(BLEND), path, {"growboost": json.dumps(header)})
    return path


def test_saving_what_was_loaded_loses_nothing(tmp_path):
    save_model(load_model(BLEND), tmp_path / "again")
    arrays = [{}, {}]
    first, second = (
        flatten(load_model(path), own) for path, own in zip((BLEND, tmp_path / "again"), arrays, strict=True)
    )
    assert first == second
    np.testing.assert_equal(*arrays)


PLAIN = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
KEYS = st.sampled_from(["array", "dict", "Model"]) | st.text()


@given(st.recursive(PLAIN, lambda inner: st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner), max_leaves=8))
def test_plain_data_survives_even_under_the_formats_own_keys(value):
    assert restore(json.loads(json.dumps(flatten(value, {}))), {}) == value


def test_any_cut_or_changed_byte_is_refused(tmp_path):
    whole, path = BLEND.read_bytes(), tmp_path / "model"
    for place in np.random.default_rng(0).integers(0, len(whole), 60):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match="is damaged or is not a growboost model file"):
                load_model(path)


def test_foreign_files_are_refused_and_run_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    (tmp_path / "pickle").write_bytes(pickle.dumps(Trap()))
    safetensors.numpy.save_file({"weights": np.zeros(3)}, tmp_path / "other")
    save_record({}, tmp_path / "checkpoint", "checkpoint")
    for name in ("pickle", "other", "checkpoint"):
        with pytest.raises(InputError, match="is not a growboost model file"):
            load_model(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_only_the_packages_own_classes_can_be_built():
    with pytest.raises(KeyError):
        restore({"Popen": {"args": "true"}}, {})


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    assert load_model(rewritten(tmp_path / "same")).members
    with pytest.raises(InputError, match="upgrade growboost"):
        load_model(rewritten(tmp_path / "newer", version=FORMAT_VERSION + 1))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no model file at .*absent"):
        load_model(tmp_path / "absent")
    with pytest.raises(InputError, match="Cannot read"):
        load_model(tmp_path / ("long" * 100))


@pytest.mark.parametrize("name", ["Link", "Unheard"])
def test_an_intact_file_with_an_unknown_field_or_class_asks_for_an_upgrade(name, tmp_path):
    save_record(dataclasses.make_dataclass(name, ["name", "added"])("exp", 1), tmp_path / "newer", "model")
    with pytest.raises(InputError, match="upgrade growboost"):
        load_model(tmp_path / "newer")


def test_more_text_than_a_header_holds_is_refused(tmp_path):
    with pytest.raises(InputError, match="limit of 100 MB"):
        save_record("é" * 15_000_000, tmp_path / "model", "model")
    assert not any(tmp_path.iterdir())
