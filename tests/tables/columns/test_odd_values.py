"""Columns whose values need a closer look: words among numbers, contact details, and dates in disguise."""

import datetime

import pytest
from reading import as_csv, learn, save, schema_of, score, seconds, train_on

from growboost.models import InputError
from growboost.tables import as_table, doubts, to_inputs

MEASURED = [f"{row / 7:.2f}" for row in range(7, 207)]


@pytest.mark.parametrize(
    "values",
    [
        [*map(str, range(1, 21))] * 9 + ["<1", ">20"],
        [*map(str, range(400, 500))] * 3 + ["V57"],
        ["0", "1", "2"] * 90 + ["3+"],
        ["0", "1", "2"] * 90 + ["never"] * 5,
    ],
)
def test_codes_and_a_few_steps_with_bounds_are_categories(values):
    schema, learned = learn(as_table({"x": values}))
    assert (set(schema.categorical[0].levels), learned) == (set(values), {"x": values})


def test_measurements_take_bounds_as_numbers_and_a_recurring_word_as_a_gap(tmp_path):
    path = save(tmp_path, "\n".join(["x", *MEASURED, "<0.5", ">= 90", *["not done"] * 5]))
    schema, values = train_on(path)
    assert values == score(path, schema) == {"x": [*map(float, MEASURED), 0.5, 90, *[None] * 5]}
    assert str(to_inputs([{"x": "<0.2"}, {"x": "Not done"}], schema)[0].tolist()) == "[[0.2], [nan]]"
    with pytest.raises(InputError, match="'abc' in row 1"):
        to_inputs({"x": "abc"}, schema)


@pytest.mark.parametrize("slips", [["A1"], ["4O"], ["12 kg"] * 5, ["x"] * 5, ["2024-01-31", "2024-02-01"] * 20])
def test_a_slip_among_measurements_is_refused_by_its_row(slips):
    with pytest.raises(InputError, match=f"'{slips[0]}' in row 202"):
        schema_of({"x": [*MEASURED, "<1", *slips]})


@pytest.mark.parametrize(
    "form",
    [
        "person{}@corp.example",
        "Pat Doe <p{}@corp.example>",
        "+4915112345{:03}",
        "+1 (202) 555-0{:03}",
        "(202) 555-0{:03} x12",
        "202.555.0{:03}",
        "555-0{:03}",
        "020 7946 0{:03}",
        "07700900{:03}",
        "2025550{:03}",
        "192.0.2.{}",
        "{} High Street, Springfield",
        "Hauptstraße {}",
    ],
)
def test_contact_details_are_left_out_unless_declared(form, tmp_path):
    data = {"x": [form.format(row % 30) for row in range(120)]}
    path = save(tmp_path, as_csv([("x", "y"), *zip(data["x"], range(120), strict=True)]))
    assert schema_of(data).left_out == train_on(path)[0].left_out == {"x": "contact details"}
    assert len(schema_of(data, categorical=["x"]).categorical[0].levels) == 30


@pytest.mark.parametrize(
    "form", ["s{}", "{0}0000-{0}9999", "+1234.56{:03}", "-{}00 000 000", "01.13.2{:03}", "1.{}.10.b", "W {} St & 5 Ave"]
)
def test_codes_ranges_numbers_and_dates_are_no_contact_details(form):
    assert schema_of({"x": [form.format(1 + row % 60) for row in range(120)]}).left_out == {}


def test_a_few_addresses_among_many_unknowns_are_contact_details():
    assert schema_of({"x": ["unknown"] * 9000 + ["a@b.example", "c@d.example"] * 2 + ["unknown"] * 9000}).left_out


MOMENTS = [datetime.datetime(2021, 1, 13) + datetime.timedelta(hours=31 * row) for row in range(30)]


@pytest.mark.parametrize("form", ["%d%b%Y:%H:%M:%S", "%Y%m%d %H:%M:%S", "%d/%b/%Y:%H:%M:%S +0000"])
def test_the_times_of_sas_and_of_web_logs_are_read(form):
    values = learn(as_table({"t": [moment.strftime(form) for moment in MOMENTS]}))[1]
    assert values == {"t": [seconds(*moment.timetuple()[:6]) for moment in MOMENTS]}


@pytest.mark.parametrize(
    "form", ["%d-%b-%y %I.%M.%S.000000 %p", "%d.%m.%Y %H.%M.%S", "%c", "%Y%m%dT%H%M%SZ", "%d janv. %Y", "%Y年%m月%d日"]
)
def test_dates_in_other_spellings_are_refused_and_not_called_ids(form):
    with pytest.raises(InputError, match="which is not a date"):
        schema_of({"t": [moment.strftime(form) for moment in MOMENTS]})


def test_numbers_in_the_range_of_serial_dates_are_named():
    schema = schema_of({"day": [45_292, 45_444.5], "salary": [30_000, 50_000], "price": [45_292, 99_001]})
    assert [doubt.split()[1] for doubt in doubts(schema)] == ["'day'"]
