import numpy as np
import pandas as pd
import pytest
import rdata

from tsuga import limits, read_survey
from tsuga.errors import InputError
from tsuga.reading import files

FORMS = {
    "plain": lambda d: d.to_csv(index=False),
    "tabs": lambda d: d.to_csv(index=False, sep="\t"),
    "decimal commas": lambda d: d.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": lambda d: d.to_csv(index=False, decimal=","),
    "byte-order mark": lambda d: "\ufeff" + d.iloc[:, 1:].to_csv(index=False),
    "Windows": lambda d: d.to_csv(index=False, lineterminator="\r\n"),
    "old Mac": lambda d: d.to_csv(index=False, lineterminator="\r"),
    "title": lambda d: "Plots, 2011\nyear,2011\n\n" + d.to_csv(index=False, sep=";"),
    "separator line": lambda d: "sep=,\n" + d.to_csv(index=False),
    "empty rows": lambda d: d.to_csv(index=False).replace("\n", "\n,,\n  \n"),
    "spaces": lambda d: d.to_csv(index=False).replace(",", " , "),
    "header words": lambda d: d.rename(columns=lambda c: c.title().replace("_", " ")).to_csv(),
    "floats": lambda d: d.astype({"year": float, "n": float}).to_csv(index=False),
    "unnamed totals": lambda d: d.to_csv(index=False) + f",1,{d.n.sum()},{d.died.sum()},1,1,,\n",
    "totals": lambda d: d.to_csv(index=False) + f"Total,{d.year.sum()},{d.n.sum()},9,1.5,,,\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_text_file_gives_the_clean_result(plots, write, form):
    survey = read_survey(write(FORMS[form](plots)), predictor=["tot_annual_pp", "dbh"])
    np.testing.assert_array_equal(survey.covariates, plots[["tot_annual_pp", "dbh"]])
    np.testing.assert_array_equal(survey.rows.trials, plots.n)
    np.testing.assert_array_equal(survey.rows.died, plots.died)
    assert survey.groups == ("2001", "2006", "2011")
    assert survey.account.dropped.empty


WRITERS = {
    "XLSX": lambda d, path: d.to_excel(path, index=False, engine="openpyxl"),
    "parquet": lambda d, path: d.to_parquet(path),
    "rds": lambda d, path: rdata.write_rds(path, d),
    "rda": lambda d, path: rdata.write_rda(path, {"other": d[["soil"]], "plots": d}),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_survey(plots, tmp_path, suffix):
    plots.loc[3, "tot_annual_pp"] = np.nan
    path = tmp_path / "My Field Data" / "é" / f"plots.{suffix}"
    path.parent.mkdir(parents=True)
    WRITERS[suffix](plots.astype({"plot": object, "soil": object}), path)
    options = {"predictor": ["tot_annual_pp", "soil"], "plot": "plot"}
    survey = read_survey(path, **options)
    assert survey.digest == read_survey(plots, **options).digest
    assert list(survey.account.dropped.line) == [5]
    assert survey.source == path.name


def test_r_dates_are_dates(tmp_path):
    frame = pd.DataFrame({"n": [5, 5], "died": [1, 2], "year": [365.0, 0.0]})
    data = rdata.conversion.convert_python_to_r_data(frame)
    dates, classed = data.object.value[2], pd.Categorical(["a"])
    # The writer has no Date class, so borrow a factor's `class` attribute and rename it.
    attribute = rdata.conversion.convert_python_to_r_object(classed).attributes.value[1]
    attribute.value[0].value[0].value = b"Date"
    dates.attributes, dates.info.attributes, dates.info.object = attribute, True, True
    rdata.unparser.unparse_file(tmp_path / "a.rds", data)
    assert read_survey(tmp_path / "a.rds", predictor="none").groups == ("1970-01-01", "1971-01-01")


@pytest.mark.parametrize("named", [False, True])
def test_an_r_file_that_is_also_the_joined_table_is_parsed_once(tmp_path, monkeypatch, named):
    path, parse, parsed = tmp_path / "forest.rda", rdata.parser.parse_file, []
    trees = pd.DataFrame({"plot": [1, 2, 1], "n": [5, 6, 7], "died": [1, 0, 2]})
    monkeypatch.setattr(rdata.parser, "parse_file", lambda file: parsed.append(file) or parse(file))
    options = {"sheet": "TREE", "join_sheet": "PLOT", "on": "plot", "join": path if named else None}
    for calls, rain in enumerate(([7.0, 9.0], [8.0, 6.0]), 1):  # nothing outlives a survey
        rdata.write_rda(path, {"TREE": trees, "PLOT": pd.DataFrame({"plot": [1, 2], "rain": rain})})
        survey = read_survey(path, group="none", predictor="rain", **options)
        assert list(survey.covariates["rain"]) == [*rain, rain[0]]
        assert len(parsed) == calls


def test_lines_are_those_of_an_editor(write):
    text = 'Title\n\nn,died,note\n5,1,"two\nlines"\n\n6,2,x\n0,0,x\n7,3,x'
    survey = read_survey(write(text), group="none", predictor="none")
    assert list(survey.rows.line) == [4, 7, 9]
    assert list(survey.account.dropped.line) == [8]


def test_a_workbook_finds_its_sheet_or_asks(plots, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["year", "n"]}).to_excel(book, sheet_name="Notes")
        plots.to_excel(book, sheet_name="North", startrow=2, startcol=1, index=False)
    assert read_survey(path).rows.line[0] == 4
    with pd.ExcelWriter(path, mode="a") as book:
        plots[:12].to_excel(book, sheet_name="South", index=False)
    with pytest.raises(InputError, match=r"North, South.*sheet="):
        read_survey(path)
    assert len(read_survey(path, sheet="south").rows) == 12
    with pytest.raises(InputError, match="no sheet 'East'"):
        read_survey(path, sheet="East")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(plots, write, encoding):
    path = write(plots.assign(year="Forêt").to_csv(), encoding=encoding)
    with pytest.raises(InputError, match="encoding="):
        read_survey(path)
    assert read_survey(path, encoding=encoding).groups == ("Forêt",)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\n\n", "is empty"),
        ("a.csv", "n,died,year,tot_annual_pp\n", "no rows of data"),
        ("a.csv", "n,died,year,tot_annual_pp\n5,1,2001,1100,5\n", "more cells.*line 2"),
        ("a.csv", 'n,died,year,tot_annual_pp\n5,1,"2001,1\n5,1,2,3\n', "cannot be read"),
        ("a.csv", "n,n,died,year,tot_annual_pp\n5,6,1,2001,1\n", "Several columns"),
        ("a.csv", "n,dead,year,tot_annual_pp\n5,1,2001,1\n", "Did you mean 'dead'.*n, dead, year"),
        ("a.xlsx", "n,died", "cannot be read"),
        ("a.rds", "n,died", "cannot be read"),
        ("a.parquet", "n,died", "cannot be read"),
        ("a.xls", "n,died", "as xlsx or CSV"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(write, name, text, message):
    with pytest.raises(InputError, match=message):
        read_survey(write(text, name))


def test_parquet_without_pyarrow_names_the_extra(write, monkeypatch):
    monkeypatch.setattr(files, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"tsuga\[parquet\]"):
        read_survey(write("x", "a.parquet"))


def test_too_many_rows_are_refused_before_parsing(write, monkeypatch):
    monkeypatch.delattr(pd, "read_csv")
    with pytest.raises(InputError, match="Too many rows"):
        read_survey(write("n,died\n" + "1,0\n" * (limits.ROWS + 1000)))
