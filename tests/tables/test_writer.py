"""Written tables, read back by other libraries."""

import csv
import datetime
import errno
import io
import resource

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet
import pytest

from growboost.models import InputError
from growboost.tables import table_writer

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "-1+1", "-"]
HARMLESS = ["-5", "+1.5", "-1,5", "-2e-3", "a=b", 'say "東京",\nplease']
FRAME = pl.DataFrame({"=text": FORMULAS + HARMLESS, "score": -0.1})


def write(path, *frames):
    with table_writer(path) as writer:
        for frame in frames:
            writer.write(frame)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(dtype, capsysbinary):
    frame = FRAME.cast({"=text": dtype})
    write(None, frame[:0], frame[:3], frame[3:])
    rows = list(csv.reader(io.StringIO(capsysbinary.readouterr().out.decode())))
    assert rows == [["'=text", "score"], *([text, "-0.1"] for text in ["'" + text for text in FORMULAS] + HARMLESS)]


def test_short_writes_to_stdout_go_on_until_the_disk_is_full(monkeypatch):
    written = bytearray()

    class SmallDisk(io.RawIOBase):
        def writable(self):
            return True

        def write(self, data):
            if len(written) >= 20:
                raise OSError(errno.ENOSPC, "No space left on device")
            written.extend(data[:1])
            return 1

    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(SmallDisk()))
    with pytest.raises(InputError, match="No space left"):
        write(None, FRAME)
    assert written == b"'=text,score\n'=1+1,-"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_running_out_of_room_is_one_sentence(name, tmp_path):
    frames = pl.DataFrame({"score": np.random.default_rng(0).random(4_000_000)}).iter_slices(200_000)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8 << 20, limits[1]))  # Each frame fits, and the whole does not.
    try:
        with pytest.raises(InputError, match=r"Cannot write .*File too large"):
            write(tmp_path / name, *frames)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["out.parquet", "out.parq", "out.PQ"])
def test_parquet_holds_text_verbatim(name, tmp_path):
    write(tmp_path / name, FRAME[:3], FRAME[3:])
    assert pyarrow.parquet.read_table(tmp_path / name).to_pylist() == FRAME.to_dicts()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_kept_column_may_change_its_type_between_chunks(tmp_path):
    write(tmp_path / "out.parquet", *(pl.DataFrame({"id": [value]}) for value in (None, 7, "a")))
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet")["id"].to_pylist() == [None, "7", "a"]


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t"), ("out.csv.gz", ",")])
def test_the_name_chooses_the_text_format_and_any_type_can_be_written(name, separator, tmp_path):
    write(tmp_path / name, pl.DataFrame({"day": [datetime.date(2024, 1, 31)], "tags": [[1, 2]]}))
    assert pd.read_csv(tmp_path / name, sep=separator).to_dict("records") == [{"day": "2024-01-31", "tags": "[1, 2]"}]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_leaves_the_earlier_file_untouched(name, tmp_path):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt), table_writer(tmp_path / name) as writer:
        writer.write(FRAME)
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_format_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(InputError, match="CSV or Parquet"):
        write(tmp_path / "out.xlsx", FRAME)
