"""Text files as people save them give the values of the clean file, or a message that names the cause."""

import csv
import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import EXPECTED, HEADER, ROWS, as_csv, plain, save, score, train_on

from growboost.models import Column, InputError, Schema
from growboost.tables import ReadOptions, as_table, conform, open_table
from growboost.tables.readers import delimited, text

CLEAN = as_csv()
LINES = CLEAN.splitlines(keepends=True)
FORMS = {
    "clean": CLEAN,
    "semicolons": as_csv(delimiter=";"),
    "tabs": as_csv(delimiter="\t"),
    "pipes": as_csv(delimiter="|"),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "space after separators": as_csv(delimiter=";", quoting=csv.QUOTE_ALL).replace(";", "; "),
    "spaces around quotes": as_csv(delimiter=";", quoting=csv.QUOTE_ALL).replace(";", " ; "),
    "spaces around fields": as_csv(delimiter=";").replace(";", " ; "),
    "crlf": as_csv(lineterminator="\r\n"),
    "cr": as_csv(lineterminator="\r"),
    "no final line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "hive": as_csv(delimiter="\x01"),
    "utf-16": as_csv(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Customers, by city\n\n" + CLEAN,
    "padded title": "Customers,,,,\n,,,,\n" + CLEAN,
    "export details": "Exported,2024-03-01,,,\nBy,Sales,,,\n\n" + CLEAN,
    "group names above the header": "Who,,When,,\n" + CLEAN,
    "units": "".join([LINES[0], "(years),,-,[EUR],\n", *LINES[1:]]),
    "sep line": "sep=;\n" + as_csv(delimiter=";"),
    "empty lines": "".join([*LINES[:2], "\n   \n", *LINES[2:], "\n\n"]),
    "comments": "# Customers\n# a, b, c, d, e\n" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "columns reversed": as_csv([row[::-1] for row in (HEADER, *ROWS)]),
    "decimal commas": as_csv(delimiter=";").replace(".", ","),
    "thousands points": as_csv(delimiter=";").replace(".", ",").replace("1234", "1.234").replace("98000", "98.000"),
    "typographic minus": as_csv(delimiter=";").replace("-20", "\N{MINUS SIGN}20"),
}


@pytest.fixture
def schema(tmp_path):
    return train_on(save(tmp_path, CLEAN, "clean.csv"))[0]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 4096)
    monkeypatch.setattr(text, "_HEAD_BYTES", 256)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_values(form, tmp_path, schema):
    path = save(tmp_path, FORMS[form], "table [2] 年.DAT")
    assert train_on(path)[1] == EXPECTED
    assert score(path, schema) == EXPECTED


def test_a_row_alone_reads_as_it_does_in_the_file(tmp_path, schema):
    for number, row in enumerate(ROWS):
        values = score(save(tmp_path, as_csv([HEADER, row])), schema)
        assert values == {name: [column[number]] for name, column in EXPECTED.items()}


@pytest.mark.parametrize("empty", [",", '"",""', " , ", ",\n"])
def test_bare_separators_are_an_empty_row_unless_they_could_be_a_row_of_gaps(empty, tmp_path):
    path = save(tmp_path, f"x,z\n1,a\n{empty}\n2,b\n{empty}\n")
    schema, values = train_on(path)
    assert values == {"x": [1, 2], "z": ["a", "b"]}
    assert score(path, train_on(path, target="z")[0]) == {"x": [1, 2]}
    assert score(path, schema) == {"x": [1, None, 2, None], "z": ["a", "", "b", ""]}


def test_a_no_break_space_in_a_category_is_a_space(tmp_path, schema):
    assert score(save(tmp_path, CLEAN.replace(" ", "\N{NO-BREAK SPACE}")), schema) == EXPECTED


def test_a_header_alone_is_a_table_with_no_rows(tmp_path, schema):
    assert score(save(tmp_path, LINES[0]), schema) == {name: [] for name in HEADER}


def test_names_match_whatever_their_case_and_spaces(tmp_path):
    schema, values = train_on(save(tmp_path, "unit_price,Net Total\n1.5,2\n3,4\n"))
    assert score(save(tmp_path, " NET  total ,extra,Unit Price\n2,x,1.5\n4,y,3\n"), schema) == values


def test_every_missing_column_is_named_and_a_list_of_names_is_explained(tmp_path):
    table = open_table(save(tmp_path, CLEAN))
    with pytest.raises(InputError, match=r"no column 'fare' in .*, nor 'deck', 'port'; check"):
        table.match(["fare", "AGE", "deck", "port"])
    with pytest.raises(InputError, match="repeat the option"):
        table.find("age, City")


def test_one_column_never_stands_in_for_two(tmp_path):
    schema, _ = train_on(save(tmp_path, "a_b,A_B\n1,2\n3,5\n"))
    with pytest.raises(InputError, match="no column 'A_B'"):
        score(save(tmp_path, "a_b,c\n1,2\n"), schema)


@pytest.mark.parametrize("target", ["column_1", "column_5"])
def test_a_file_with_no_header_scores_with_or_without_its_target(target, tmp_path):
    path = save(tmp_path, as_csv(ROWS))
    schema, values = train_on(path, target=target)
    assert values["column_4"] == EXPECTED["spend"]
    assert score(path, schema) == values
    without = [row[1:] if target == "column_1" else row[:-1] for row in ROWS]
    assert score(save(tmp_path, as_csv(without)), schema) == values
    assert score(save(tmp_path, as_csv(without[:1])), schema) == {name: column[:1] for name, column in values.items()}
    with pytest.raises(InputError, match=r"no header and 3 columns.*--read names="):
        score(save(tmp_path, as_csv([row[1:4] for row in ROWS])), schema)


def test_a_model_with_names_needs_them_for_a_file_with_no_header(tmp_path, schema):
    path = save(tmp_path, as_csv(ROWS))
    with pytest.raises(InputError, match="--read names="):
        score(path, schema)
    assert score(path, schema, "names=" + ",".join(HEADER)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "columns", "n_rows"),
    [
        ("x,s,n\nx,s,y\nb,f,n\nb,s,y\n", ["column_1", "column_2", "column_3"], 4),
        ("cap,stem\nx,s\nb,f\nx,f\n", ["cap", "stem"], 3),
        ("Mushrooms,\ncap,stem\nx,s\nb,f\nx,f\n", ["cap", "stem"], 3),
        ("country,2019,2020\nPeru,1.5,2\nChad,3,4\n", ["country", "2019", "2020"], 2),
        (",a,b\n0,1.5,2\n1,3,4\n", ["unnamed_1", "a", "b"], 2),
        ("7,,\n2,5.5,6\n4,8,1\n3,1,1\n", ["column_1", "column_2", "column_3"], 4),
        ("oops,1.5,2,a\n3,4,5,a\n6,7,8,b\n", ["column_1", "column_2", "column_3", "column_4"], 3),
        ("x\n1\n\n3\n", ["x"], 3),
    ],
)
def test_the_first_row_is_judged_by_those_below_it(content, columns, n_rows, tmp_path):
    table = open_table(save(tmp_path, content))
    assert (table.columns, len(table.read())) == (columns, n_rows)


@pytest.mark.parametrize(
    ("content", "message", "option", "expected"),
    [
        ("0,1,2\n5.5,3,1\n2,8,4\n", "header=yes or --read header=no", "header=yes", {"0": [5.5, 2]}),
        ("a;b\n1.234;1\n5.678;2\n", "'1.234' in row 1.*decimal=comma", "decimal=comma", {"a": [1234, 5678]}),
        ('a,b\n7,1\n"1,234",2\n', "'1,234' in row 2.*decimal=point", "decimal=point", {"a": [7, 1234]}),
        ("a,b\n01/02/1970,1\n01/03/1970,2\n", "row 1.*dates=mdy", "dates=mdy", {"a": [86_400, 172_800]}),
        ("a,b\n24-01-15,1\n24-01-16,2\n", "year first or last", "dates=ymd", {"a": [1_705_276_800, 1_705_363_200]}),
        ("a,b\nx,1\ny,2\nTotal,3\n", "'Total'.*footer=1", "footer=1", {"b": [1, 2]}),
        ("a,b\n1,1\n2,2\nSource: a survey\n", "Row 3 .* 1 field .*footer=1", "footer=1", {"b": [1, 2]}),
        ("a,b\n1,1\nlost,2\n3,3\n", "'lost' in row 2.*gaps=WORD", "gaps=lost", {"a": [1, None, 3]}),
        ("a,a\n1,5\n2,7\n", "2 columns named 'a'", "names=a,b", {"b": [5, 7]}),
    ],
)
def test_a_refusal_is_settled_by_an_option(content, message, option, expected, tmp_path):
    path = save(tmp_path, content)
    with pytest.raises(InputError, match=message):
        train_on(path)
    assert expected.items() <= train_on(path, option)[1].items()


def test_options_overrule_the_file(tmp_path):
    path = save(tmp_path, "p q\n1 2\nkent n\nİzmir 1\nMuş -999\n".encode("cp1254"))
    values = train_on(path, "skip=2", "separator=space", "encoding=cp1254", "gaps=-999")[1]
    assert values == {"kent": ["İzmir", "Muş"], "n": [1, None]}


@pytest.mark.parametrize("pair", ["colour=red", "header", "skip=-1", "dates=us", "encoding=klingon", "separator=ab"])
def test_a_wrong_option_is_refused(pair):
    with pytest.raises(InputError, match="--read"):
        ReadOptions.parse([pair])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Row 2 .* 2 fields where the table has 3"),
        ("a,b\n" + "1,2\n" * 9000 + "3,4,5\n6,7\n", "Row 9001 .* 3 fields where the table has 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Row 2 .* 3 fields where the table has 2"),
        ('a,b\n1,x\n2,"open\n3,y\n', "Row 2 .* quote out of place"),
        (gzip.compress(CLEAN.encode())[:-20], "Cannot read"),
        (bytes(range(9)) * 50, "not a table"),
        (",".join(f"c{number}" for number in range(20_001)), "over the limit of 20,000"),
        ("*,b\n1,2\n", "takes for a pattern"),
        ("a,b\n" + '1,"pipe 5\\" wide"\n2,plain\n' * 2, "Row 1 .* not follow a backslash"),
        ("a,b\n" + '1,"say \\"hi\\""\n2,plain\n' * 2, "Row 1 .* not follow a backslash"),
        ("a,b\n" + '1,"pipe 5" wide"\n2,plain\n' * 2, "Row 1 .* quote out of place"),
        ('"x"\t"y"\n"1"\t0.5\t2\n"2"\t0.7\t3\n', "row names"),
        (("a,b\n" * 9).encode("utf-16-le"), "encoding=utf-16-le"),
    ],
    ids=range(14),
)
def test_a_broken_file_is_refused(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train_on(save(tmp_path, content))


def test_a_quote_inside_a_field_is_text(tmp_path):
    assert train_on(save(tmp_path, 'n,size\n1,5" nail\n2,pin\n3,6" nail\n'))[1]["size"] == ['5" nail', "pin", '6" nail']


@pytest.mark.parametrize("separator", ",;")
def test_late_values_still_decide_a_column(separator, tmp_path):
    n_rows = 50_000
    rows = [["late", "gap", "code"], *([n, n, f"0{n % 3}"] for n in range(n_rows)), [2.5, "NA", "1"]]
    _, values = train_on(save(tmp_path, as_csv(rows, delimiter=separator)), categorical=["code"])
    assert values["late"] == [*range(n_rows), 2.5]
    assert values["gap"] == [*range(n_rows), None]
    assert values["code"][-3:] == ["00", "01", "1"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_chunks_add_up_to_the_file(encoding, pack, tmp_path, small_blocks):
    rows = [[f"{n:05}", "two\nlines" if n % 3 else "one", str(n)] for n in range(2000)] + [["7", "café", "NA"]]
    table = open_table(save(tmp_path, pack(as_csv([["id", "note", "x"], *rows]).encode(encoding))))
    chunks = list(table.chunks())
    assert len(chunks) > 5
    assert [list(row) for chunk in chunks for row in chunk.keep(["id", "note", "x"]).rows()] == rows
    assert [chunk.first_row for chunk in chunks] == [1 + sum(map(len, chunks[:n])) for n in range(len(chunks))]
    shares = [chunk.done for chunk in chunks]
    assert shares == sorted(shares) and shares[-1] == 1
    assert table.read().keep(["ID"])["id"].to_list() == [row[0] for row in rows]


def test_a_bad_value_far_down_is_named_by_its_row(tmp_path, schema, small_blocks):
    path = save(tmp_path, as_csv([HEADER, *ROWS * 500, ["abc", *ROWS[0][1:]]]))
    with pytest.raises(
        InputError, match=r"Column 'age' of .*table\.csv holds 'abc' in row 2001, which is not a number"
    ):
        score(path, schema)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    cells=st.lists(st.text(" ,;|\t\"\n'aé東", max_size=6), min_size=1, max_size=6),
    separator=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_whatever_the_csv_module_writes_comes_back(cells, separator, quoting, encoding, tmp_path_factory):
    rows = [["n", "text", "x"], *([n, cell, 0.5] for n, cell in enumerate(cells))]
    path = save(tmp_path_factory.getbasetemp(), as_csv(rows, delimiter=separator, quoting=quoting).encode(encoding))
    assert open_table(path).read().keep(["text"])["text"].to_list() == [cell.strip() or None for cell in cells]


@pytest.mark.parametrize("late", ["2.5", "1e3", "99999999999999999999"])
def test_whole_numbers_that_turn_out_not_to_be_stay_numbers(late, tmp_path, small_blocks):
    path = save(tmp_path, "x,z\n" + "1,2\n3,4\n" * 1000 + f"{late},2\n" + "1,2\n3,4\n" * 2000)
    schema, values = train_on(path)
    assert values["x"] == [1, 3] * 1000 + [float(late)] + [1, 3] * 2000
    assert score(path, schema) == values
    assert all(chunk.frame["x"].dtype.is_float() for chunk in open_table(path).chunks())


def test_spaces_inside_quotes_survive_a_file_that_needs_forgiving(tmp_path):
    path = save(tmp_path, 'n,note\n1, "say ""no"" , then go" \n2,b\n')
    assert train_on(path)[1]["note"] == ['say "no" , then go', "b"]


def test_a_long_field_is_text_wherever_it_stands(tmp_path):
    long = "1" + " " * 200_000 + "x"
    assert train_on(save(tmp_path, f"n,note\n1,{long}\n\n2,b\n"))[1] == {"n": [1, 2], "note": [long, "b"]}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_bare_carriage_returns_stream_in_blocks(pack, tmp_path, small_blocks):
    rows = [(str(n), "東京" * (1 + n % 7)) for n in range(2000)]
    table = open_table(save(tmp_path, pack(as_csv([("n", "city"), *rows], lineterminator="\r").encode())))
    chunks = list(table.chunks())
    assert len(chunks) > 5
    assert [row for chunk in chunks for row in chunk.keep(["n", "city"]).rows()] == rows


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    cell=st.text("ab \t\0\x1f\xa0", max_size=4) | st.sampled_from(["2.0", "TRUE", "NA", "1", "e\u0301"]),
    levels=st.sampled_from([("a", "a b", "é"), ("a", "2"), ("true", "false"), ("1", "2")]),
    separator=st.sampled_from(",\t"),
    line_end=st.sampled_from(["\n", "\r\n", ""]),
)
def test_a_category_reads_the_same_from_a_file_as_from_memory(cell, levels, separator, line_end, tmp_path_factory):
    schema = Schema("regression", ("y",), (), tuple(Column(name, "category", levels=levels) for name in "pq"))
    for row in ([cell, "1", "a"], ["a", "1", cell]):
        content = as_csv([["p", "y", "q"], row], delimiter=separator).removesuffix("\n") + line_end
        expected = plain(conform(as_table({"p": row[:1], "q": row[2:]}).read(), schema.columns))
        assert score(save(tmp_path_factory.getbasetemp(), content), schema) == expected


@pytest.mark.parametrize(("bad_line", "accented_line"), [(2, 3), (3, 2), (2, 3000), (3000, 2), (2999, 3000)])
def test_a_bad_byte_in_utf8_is_named_by_its_line(bad_line, accented_line, tmp_path, small_blocks):
    lines = [b"n,city", *(b"%d,Bern" % n for n in range(3000))]
    lines[bad_line - 1], lines[accented_line - 1] = b"1,Gen\xe8ve", "2,Zürich".encode()
    path = save(tmp_path, b"\n".join(lines))
    with pytest.raises(InputError, match=rf"Line {bad_line} of .* is not UTF-8.*encoding=NAME"):
        train_on(path)
    assert train_on(path, "encoding=cp1252")[1]["city"][bad_line - 2] == "Genève"


@pytest.mark.parametrize(("city", "encoding"), [("Genève", "cp1252"), ("Москва", "cp1251"), ("東京", "shift_jis")])
def test_another_encoding_is_never_guessed(city, encoding, tmp_path):
    path = save(tmp_path, f"n,city\n1,Bern\n2,{city}\n".encode(encoding))
    with pytest.raises(InputError, match=r"Line 3 .* --read encoding="):
        train_on(path)
    assert train_on(path, f"encoding={encoding}")[1]["city"] == ["Bern", city]


def test_row_names_are_read_once_they_are_named(tmp_path):
    path = save(tmp_path, '"x" "y"\n"a" 0.5 2\n"b" 0.7 3\n')
    assert train_on(path, "separator=space", "names=row,x,y")[1] == {"x": [0.5, 0.7], "y": [2, 3], "row": ["a", "b"]}


def test_a_backslash_before_a_closing_quote_is_text(tmp_path):
    assert train_on(save(tmp_path, 'n,folder\n1,"C:\\"\n2,"a\nb"\n'))[1]["folder"] == ["C:\\", "a\nb"]


@pytest.mark.parametrize("word", ["NA", "?", "\\N", "NaN", "-"])
def test_a_word_for_a_gap_is_parsed_with_the_numbers_and_stays_text_elsewhere(word, tmp_path, small_blocks):
    rows = [[n if n % 3 else word, word if n % 2 else "FR", word if n > 1500 else 0.5] for n in range(2000)]
    path = save(tmp_path, as_csv([["x", "country", "late"], *rows]))
    schema, values = train_on(path)
    assert values["x"] == [n if n % 3 else None for n in range(2000)]
    assert values["country"] == ["FR", word] * 1000
    assert values["late"] == [0.5] * 1501 + [None] * 499
    assert score(path, schema) == values
    chunk = open_table(path).read()
    assert chunk.frame["x"].dtype.is_float() and chunk.frame["late"].dtype.is_float()
    assert chunk.keep(["x"])["x"].to_list() == [str(row[0]) for row in rows]


def test_a_row_of_words_for_a_gap_is_not_an_empty_row(tmp_path):
    values = train_on(save(tmp_path, "x,z\n1,2\nNA,NA\n,\n3,?\n5,6\n"))[1]
    assert values == {"x": [1, None, 3, 5], "z": [2, None, None, 6]}
    assert train_on(save(tmp_path, "x,z\n1,2\nNA,NA\n,\n3,4\n"))[1] == {"x": [1, None, 3], "z": [2, None, 4]}
