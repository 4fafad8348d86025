import numpy as np
import pandas as pd
import pytest

from tsuga.data.read import read_survey
from tsuga.errors import InputError


@pytest.fixture
def read_x(write):
    def read_x(cells, sep=",", other="", **options):
        frame = pd.DataFrame({"n": 5, "died": 1, "x": cells, "other": other})
        path = write(frame.to_csv(index=False, sep=sep))
        return list(read_survey(path, group="none", predictor="x", **options).covariates.x)

    return read_x


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234.5", "987"], {}, [1234.5, 987]),
        (["1.234,5", "1.500"], {}, [1234.5, 1500]),
        (["1\N{NO-BREAK SPACE}234,5", "\N{MINUS SIGN}2"], {}, [1234.5, -2]),
        (["0,125", "1,234"], {}, [0.125, 1.234]),
        (["1.234", "2"], {}, [1.234, 2]),
        (["1.234", "2"], {"sep": ";", "other": "12,5"}, [1234, 2]),
        (["1,234", "2"], {"other": "12.5"}, [1234, 2]),
        (["1,234", "2"], {"decimal": ","}, [1.234, 2]),
        (["1e3", "1,5E-1"], {}, [1000, 0.15]),
        (["1", "NA", "n/a", "", "-", ".", "#DIV/0!", "NULL", "None", "-9999", "2"], {}, [1, 2]),
        (["-999", "-1200"], {}, [-999, -1200]),
    ],
)
def test_numbers(read_x, cells, options, expected):
    assert read_x(cells, **options) == expected


@pytest.mark.parametrize(("cell", "sep"), [("1,234", ","), ("1.234", ";")])
def test_a_number_that_reads_two_ways_is_refused(read_x, cell, sep):
    with pytest.raises(InputError, match=rf"line 2 \({cell}\).*decimal="):
        read_x([cell, "2"], sep=sep)


@pytest.mark.parametrize("cell", ["about 3", "4_1", "inf", "1e999", "<5", "1,5", "1.2.3"])
def test_a_slip_does_not_turn_numbers_into_categories(read_x, cell):
    with pytest.raises(InputError, match="not numbers: line 4"):
        read_x(["1.5", "2.5", cell])


def test_numbers_with_units_are_not_categories(read_x):
    with pytest.raises(InputError, match=r"line 2 \(12 cm\)"):
        read_x(["12 cm", "14.5 cm"])


def test_floats_are_read_exactly(read_x):
    values = np.random.default_rng(0).lognormal(0, 20, 500).tolist()
    assert read_x([repr(value) for value in values]) == values


def grouped(labels, **options):
    frame = pd.DataFrame({"n": 5, "died": 1, "year": labels})
    return read_survey(frame, predictor="none", **options)


def test_labels_are_kept_as_written(write):
    labels = ["0101", "101", "4_1", "None", "2005.0", "2005", "1.1", "1.10", "<script>", "=1+1"]
    path = write("n,died,year\n" + "".join(f"5,1,{label}\n" for label in labels))
    survey = read_survey(path, predictor="none")
    assert [survey.groups[g] for g in survey.rows.group.codes] == [
        t.replace("5.0", "5") for t in labels
    ]


@pytest.mark.parametrize(
    ("labels", "ordered"),
    [
        (["-2", "1.25", "1.5", "10"], True),
        (["a", "B", "plot2", "plot10"], False),
        (["2001-06-03", "2001-11-02"], True),
        (["30/06/2001", "02/01/2003"], True),
        (["01/02/2001", "02/01/2001"], False),
    ],
)
def test_order_of_groups(labels, ordered):
    survey = grouped(labels[::-1])
    assert (list(survey.groups), survey.groups_ordered) == (labels, ordered)


def test_timestamps_are_labelled_as_dates():
    assert grouped(pd.to_datetime(["2001-06-03", None])).groups == ("2001-06-03",)


def test_spellings_of_one_label():
    assert grouped(["é", "e\u0301", " é "]).groups == ("é",)
    labels = ["clay", "Clay", "clay"]
    with pytest.raises(InputError, match=r"'clay' and 'Clay' \(line 3\)"):
        grouped(labels)
    assert grouped(labels, spellings="merge").groups == ("clay",)
    assert grouped(labels, spellings="keep").groups == ("Clay", "clay")
