import csv
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glmnet_bridge as gb
from glmnet_bridge.data.tables import read_header
from tests.rscript import rscript

CLEAN = pd.DataFrame(
    {
        "région": ["Île, Nord", "São Paulo", "Zürich", "São Paulo"],
        "age": [31, 45, 52, 28],
        "value": [1234.5, -20.25, np.nan, 7.0],
        "start": pd.to_datetime(["2024-01-02", "2024-03-25", "2023-12-01", "2024-02-29"]),
        "garage": [True, False, False, True],
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")


@pytest.fixture
def read(tmp_path):
    def read(contents, name="table.csv", **options):
        (tmp_path / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return gb.read_table(tmp_path / name, **options)

    return read


def assert_same(frame, expected=CLEAN):
    pd.testing.assert_frame_equal(frame, expected, check_dtype=False, check_exact=True)
    assert [dtype.kind for dtype in frame.dtypes] == [dtype.kind for dtype in expected.dtypes]


def column(*values):
    return pd.DataFrame({"x": values, "other": "a"}).to_csv(index=False)


VARIANTS = {
    "clean": TEXT,
    "semicolons and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "pipes": CLEAN.to_csv(index=False, sep="|"),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    **{name: TEXT.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "title": "Motor policies, 2024\n\n" + TEXT,
    "title without a gap": "Motor policies\n" + TEXT,
    "title from a spreadsheet": "Motor policies,,,,\nExported,2024-05-01,,,\n,,,,\n" + TEXT,
    "Excel's hint": "sep=,\n" + TEXT,
    "empty rows": TEXT.replace("\nZ", "\n\n,,,,\n  \nZ") + ",,,,\n\n",
    "spaces around names": TEXT.replace(",age,", ", age ,"),
    "space after the comma": TEXT.replace("\n", "\n ").replace(",", ", ").replace("Île,  ", "Île, "),
    "trailing commas": TEXT.replace("\n", ",\n"),
    "NA": CLEAN.to_csv(index=False, na_rep="NA"),
    "all quoted": CLEAN.to_csv(index=False, na_rep="NA", quoting=csv.QUOTE_ALL),
    "thousands": TEXT.replace("1234.5", '"1,234.5"'),
    "thousands points": CLEAN.to_csv(index=False, sep=";", decimal=",").replace("1234,5", "1.234,5"),
    "pandas' row numbers": CLEAN.set_axis([3, 9, 4, 1]).to_csv(),
    "row numbers twice": pd.read_csv(io.StringIO(CLEAN.to_csv())).to_csv(),
    "write.table's short header": CLEAN.to_csv(sep="\t", index_label=False),
    **{
        form: CLEAN.to_csv(index=False, date_format=form)
        for form in (
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%d %b %Y",
            "%d%b%y",
            "%B %d, %Y",
            "%d-%m-%y",
        )
    },
}


@pytest.mark.filterwarnings("ignore:.*Western European")
@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_clean_table(read, name):
    assert_same(read(VARIANTS[name]))


@pytest.mark.parametrize("word", ["café", "Québec", "Coruña", "Tromsø", "Größe", "£5 note", "m²"])
@pytest.mark.parametrize("plain_rows", [0, 30_000])
def test_western_letters_are_never_taken_for_another_script(read, word, plain_rows):
    with pytest.warns(gb.GlmnetWarning, match=word):
        assert read(column(*["plain"] * plain_rows, word).encode("cp1252"))["x"].iloc[-1] == word


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("encoding", "word"), [("cp1250", "Łódź"), ("cp1251", "Казань"), ("cp932", "東京")])
def test_another_code_page_is_never_misread_in_silence(read, encoding, word):
    contents = column(word, word).encode(encoding)
    with pytest.raises((gb.InputError, gb.GlmnetWarning), match="--encoding"):
        read(contents)
    assert read(contents, encoding=encoding)["x"].tolist() == [word, word]


def test_parquet(read):
    assert_same(read(CLEAN.set_axis([5, 2, 8, 9]).to_parquet(), "table.parquet"))
    assert_same(read(CLEAN.set_index("région").to_parquet(), "table.parquet"))
    stored_as_text = pd.DataFrame({"x": ["1", "2", "NA"]})
    assert_same(read(stored_as_text.to_parquet(), "table.parquet"), stored_as_text)


def test_many_digits_stored_as_text_are_never_numbers_in_silence(read):
    frame = pd.DataFrame({"x": list(map(str, range(2000, 2050)))})
    with pytest.warns(gb.GlmnetWarning, match="--text 'x'"):
        assert read(frame.to_parquet(), "table.parquet")["x"][0] == 2000
    assert_same(read(frame.to_parquet(), "table.parquet", text=["x"]), frame)


def test_damaged_text_in_parquet_is_refused(read):
    whole = pd.DataFrame({"x": ["Vevey"]}).to_parquet(compression=None)
    with pytest.raises(gb.InputError, match="Can't read it"):
        read(whole.replace(b"Vevey", b"Ve\xffey"), "table.parquet")


def test_workbook(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["From the warehouse"]}).to_excel(book, sheet_name="Read me", index=False)
        CLEAN.to_excel(book, sheet_name="Motor", startrow=2, startcol=1)
    assert_same(gb.read_table(path))
    with pd.ExcelWriter(path, mode="a", engine="openpyxl") as book:
        CLEAN[:2].to_excel(book, sheet_name="Boats", index=False)
    with pytest.raises(gb.InputError, match=r"'Motor', 'Boats'.*--sheet"):
        gb.read_table(path)
    assert_same(gb.read_table(path, sheet="Motor"))
    with pytest.raises(gb.InputError, match="Did you mean 'Boats'"):
        gb.read_table(path, sheet="boat")


def test_files_that_r_writes(tmp_path, needs_r):
    code = """
    d <- data.frame(n = c(1L, NA, 3L), f = factor(c("z", "NA", NA), c("z", "NA")), x = c(1.5, NA, 2),
                    day = as.Date(c("2020-01-02", NA, "2021-03-04")), row.names = c("Ann", "Bo", "Cy"))
    saveRDS(d, "d.rds"); write.csv(d, "d.csv"); write.csv2(d, "d2.csv"); write.table(d, "d.tsv", sep = "\\t")
    saveRDS(1:3, "vector.rds"); d$x <- scale(d$n); saveRDS(d, "scaled.rds")
    """
    (tmp_path / "write.R").write_text(code)
    assert rscript(tmp_path, "write.R").returncode == 0
    for name in ("d.rds", "d.csv", "d2.csv", "d.tsv"):
        frame = gb.read_table(tmp_path / name)
        assert frame.astype(object).where(frame.notna(), None).to_dict("index") == {
            "Ann": {"n": 1, "f": "z", "x": 1.5, "day": pd.Timestamp("2020-01-02")},
            "Bo": {"n": None, "f": "NA", "x": None, "day": None},
            "Cy": {"n": 3, "f": None, "x": 2, "day": pd.Timestamp("2021-03-04")},
        }
    assert gb.read_table(tmp_path / "d.rds")["f"].cat.categories.tolist() == ["z", "NA"]
    assert gb.read_table(tmp_path / "scaled.rds")["x"]["Cy"] == pytest.approx(0.5**0.5)
    with pytest.raises(gb.InputError, match="no data frame"):
        gb.read_table(tmp_path / "vector.rds")


AMBIGUOUS = [
    (("01/02/2024", "03/04/2024"), "--day-first", {"dayfirst": True}, ["2024-02-01", "2024-04-03"]),
    (("01/02/2024", "03/04/2024"), "--month-first", {"dayfirst": False}, ["2024-01-02", "2024-03-04"]),
    (("1.5", "unknown", "3"), "data row 2.*--na 'unknown'", {"na": ["unknown"]}, [1.5, np.nan, 3]),
    (("1", "2", "3+"), "--text 'x'", {"text": ["x"]}, ["1", "2", "3+"]),
    (("$1,200.50", "($30)", "$4"), "--number 'x'", {"number": ["x"]}, [1200.5, -30, 4]),
    (("12 €", "5 €"), "--number 'x'", {"number": ["x"]}, [12, 5]),
    (("$1,200", "$3,400"), "--number 'x'", {"number": ["x"], "decimal": "."}, [1200, 3400]),
    (("1.5%", "2%", "7%"), "--number 'x'", {"number": ["x"]}, [1.5, 2, 7]),
    (("1,234", "2,500"), "--decimal", {"decimal": ","}, [1.234, 2.5]),
    (("1,234", "12"), "--decimal", {"decimal": "."}, [1234, 12]),
    (("yes", "Yes", "Yes"), "'Yes' and 'yes'.*--ignore-case", {"ignore_case": True}, ["Yes"] * 3),
    (("no.", "no", "no"), "'no' and 'no.'", {"ignore_case": True}, ["no"] * 3),
    (("\uff4e\uff4f", "no", "no"), "--ignore-case", {"ignore_case": True}, ["no"] * 3),
    (("a", "A"), "--text 'x'", {"text": ["x"]}, ["a", "A"]),
    (("EU", "NA"), "--text 'x'", {"text": ["x"]}, ["EU", "NA"]),
    (("EU", "NA"), "--na NA", {"na": ["NA"]}, ["EU", np.nan]),
]


@pytest.mark.parametrize(("values", "message", "options", "expected"), AMBIGUOUS)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, values, message, options, expected):
    with pytest.raises(gb.InputError, match=message):
        read(column(*values))
    expected = pd.to_datetime(expected) if "dayfirst" in options else expected
    assert_same(read(column(*values), **options)[["x"]], pd.DataFrame({"x": expected}))


@pytest.mark.parametrize(
    "values",
    [
        ("None", "Some"),
        ("01", "02", "10"),
        ("01", "2", "A1"),
        ("36 months", "60 months"),
        ("A", "B", "1"),
        ("1-5", "6-9"),
    ],
)
def test_labels_stay_labels(read, values):
    assert read(column(*values))["x"].tolist() == list(values)


@pytest.mark.parametrize("form", ["{} kg", "£{}", "{}k", "EUR {}"])
def test_hundreds_of_amounts_never_become_levels(read, form):
    with pytest.raises(gb.InputError, match="looks like numbers"):
        read(column(*(form.format(value) for value in range(500))))


@pytest.mark.parametrize("values", [("$1", "€2"), ("5k", "7"), ("5k", "2m")])
def test_mixed_units_are_never_stripped(read, values):
    with pytest.raises(gb.InputError, match="must hold numbers"):
        read(column(*values), number=["x"])


@pytest.mark.filterwarnings("error")
def test_infinity_is_a_number(read):
    assert read(column("1", "Inf", "-inf"))["x"].tolist() == [1, np.inf, -np.inf]


def test_long_identifiers_keep_every_digit(read):
    values = ["12345678901234567891", "12345678901234567892"]
    assert read(column(*values))["x"].tolist() == values


def test_na_among_labels_follows_the_files_numbers(read):
    with pytest.warns(gb.GlmnetWarning, match="--text 'kind'"):
        frame = read("kind,size\nNA,1\nbig,NA\n")
    assert frame.isna().to_numpy().tolist() == [[True, False], [False, True]]


def test_offsets_become_utc(read):
    frame = read(column("2024-01-01T05:30:00+05:30", "2024-07-01T00:00:00Z"))
    assert frame["x"].tolist() == [pd.Timestamp("2024-01-01"), pd.Timestamp("2024-07-01")]


def test_a_new_file_takes_the_training_types(read):
    training = pd.DataFrame(
        {"code": ["01", "A1"], "band": ["1", "NA"], "group": pd.Categorical([1, 2]), "size": [1.5, 2.0]}
    )
    frame = read("size,code,band,group\n007,01,1,2\nNA,NA,NA,1.0\n", types=training)
    assert frame.astype(object).where(frame.notna(), None).to_dict("list") == {
        "size": [7, None],
        "code": ["01", None],
        "band": ["1", "NA"],
        "group": [2, 1],
    }


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        ("a,b,a\n1,2,3\n", {}, "duplicate name 'a'.*--drop"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", {}, "Line 4 has 3 field"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", {}, "Line 4 has 2 field"),
        ('a,b\n1,"x\n2,y\n3,z\n', {}, "quote"),
        ("a,b,,d\n1,2,3,4\n5,6,7,8\n", {}, "Column number 3 has values but no name"),
        ("a,b\nx,1\ny,2\nTotal,3\n", {}, "totals"),
        ("a,b\n13/01/2024,1\n14/01/2024,1\n01/13/2024,1\n", {}, "'01/13/2024' in data row 3"),
        ("a,b\n2024-02-30,1\n", {}, "'2024-02-30'"),
        ("age,b\n1,2\n", {"columns": ["Agee"]}, "Did you mean 'age'"),
        ("age,b\n1,2\n", {"drop": ["ages"]}, "Did you mean 'age'"),
        ("a,b\n", {}, "no rows"),
        ("", {}, "empty"),
        ("a,b\n1,2\n", {"encoding": "klingon"}, "--encoding"),
    ],
)
def test_a_fault_is_named(read, contents, options, message):
    with pytest.raises(gb.InputError, match=message):
        read(contents, **options)


def test_a_column_that_is_not_read_is_not_checked(read, tmp_path):
    contents = "a,notes,notes,b\n1,Yes,x,2\n3,yes,y,4\n"
    assert list(read(contents, drop=["notes"])) == ["a", "b"]
    assert list(read(contents, columns=["b"])) == ["b"]
    assert read_header(tmp_path / "table.csv") == ["a", "notes", "notes", "b"]


@pytest.mark.parametrize(
    "contents", ["x\n1\n2\n", "Title\n\nx\n1\n2\n", "Title\nx,y\n1,a\n2,b\n", "x,y\n1,\n2,b\n"]
)
def test_narrow_tables(read, contents):
    assert read(contents)["x"].tolist() == [1, 2]


def test_skip_settles_the_header(read):
    with pytest.raises(gb.InputError, match="--skip"):
        read("by,me\nx,y\n1,2\n3,4\n")
    assert read("by,me\nx,y\n1,2\n", skip=1).to_dict("list") == {"x": [1], "y": [2]}


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet", "table.rds", "table.csv"])
def test_a_damaged_file_is_an_input_error(read, name):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as contents:
        contents.writestr("a", np.random.default_rng(0).bytes(500))
    with pytest.raises(gb.InputError, match=name):
        read(archive.getvalue()[:400], name)


def test_a_misspelt_file_gets_the_nearest_name(read, tmp_path):
    read(TEXT, "policies.csv")
    with pytest.raises(gb.InputError, match=r"Did you mean 'policies\.csv'"):
        gb.read_table(tmp_path / "polices.csv")


@given(
    numbers=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8),
    label=st.text("ab ,;\"|'é\n", max_size=8).map("x{}x".format),
    marks=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ",")]),
)
def test_what_pandas_writes_comes_back_exactly(tmp_path_factory, numbers, label, marks):
    frame = pd.DataFrame({"number": numbers, "label": label, "half": 0.5})
    path = tmp_path_factory.mktemp("tables") / "table.csv"
    frame.to_csv(path, sep=marks[0], decimal=marks[1])
    assert_same(gb.read_table(path), frame)
