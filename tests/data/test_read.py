import pickle
import re
import subprocess
import sys
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

from tsuga import limits
from tsuga.data.read import inspect_survey, read_survey, split_survey
from tsuga.errors import InputError
from tsuga.reading.options import Options

SPECIES = np.resize(["Tsuga canadensis", "Acer rubrum", "Acer saccharum"], 30)
TREES = {"status": "status", "dead": ["DS", "DC"], "group": "none", "predictor": "none"}


def test_empty_plots_change_nothing_but_the_account(plots):
    empty = plots[:2].assign(n=0, died=0, year=1900, tot_annual_pp="not measured")
    survey = read_survey(pd.concat([plots, empty]))
    assert survey.digest == read_survey(plots).digest
    assert survey.account.dropped.to_numpy().tolist() == [[n, "no trees", 0, 0] for n in (32, 33)]


def test_only_a_used_column_drops_a_row(plots):
    plots["dbh"] = np.nan
    plots.loc[1, "year"] = plots.loc[2, "died"] = plots.loc[3, "tot_annual_pp"] = np.nan
    dropped = read_survey(plots).account.dropped
    assert list(dropped.reason) == ["missing year", "missing died", "missing tot_annual_pp"]
    assert list(dropped.trials) == list(plots.n[1:4])


@pytest.mark.parametrize("value", [99, -1, 0.5, 1e30])
def test_impossible_deaths_name_line_and_value(plots, value):
    plots["died"] = plots.died.astype(float).where(plots.index != 4, value)
    with pytest.raises(InputError) as error:
        read_survey(plots)
    assert f"line 6 ({value}" in str(error.value)


def test_any_two_counts_give_the_same_survey(plots):
    expected = read_survey(plots).digest
    plots["alive"] = plots.n - plots.died
    assert read_survey(plots, survived="alive").digest == expected
    assert read_survey(plots, survived="alive", died="died").digest == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "year"}, "Did you mean 'group'"),
        ({"interval": "months"}, "interval_unit="),
        ({"group": ["year", "soil"]}, "one value"),
        ({"allow": "all"}, "'layout' or 'repeats'"),
        ({"keep_outliers": "no"}, "True or False"),
        ({"status": "soil"}, "dead="),
        ({"missing": "impute"}, "'drop' or 'indicator'"),
        ({"died": "n"}, "both of the counts"),
        ({"species": "Tsuga"}, "no column of species"),
        ({"where": {"soil": "pete"}}, "Did you mean 'peat'"),
        ({"sheet": "one"}, "no sheets"),
        ({"plot": "dbh"}, "No plot in 'dbh' has more than one row"),
        ({"interval": "year", "interval_unit": "years"}, "above 200 years"),
    ],
)
def test_bad_options(plots, options, message):
    with pytest.raises(InputError, match=message):
        read_survey(plots, **options)


def test_intervals_plots_and_where(plots):
    options = {"interval": "months", "interval_unit": "months", "plot": "plot"}
    survey = read_survey(plots, where={"YEAR": [2001.0, "2011"], "soil": "Peat"}, **options)
    kept = plots[(plots.year != 2006) & (plots.soil == "peat")]
    np.testing.assert_array_equal(survey.rows.years, kept.months / 12)
    assert [survey.plots[p] for p in survey.rows.plot.codes] == list(kept["plot"])
    assert survey.account.filtered == 30 - len(kept)


def test_several_species_need_a_choice(plots):
    plots["Species"] = SPECIES
    with pytest.raises(InputError, match=r"3 species.*Acer rubrum.*species="):
        read_survey(plots)
    with pytest.raises(InputError, match="fits Acer rubrum, Acer saccharum"):
        read_survey(plots, species="Acer")
    assert list(read_survey(plots, species="tsuga").rows.line) == list(range(2, 32, 3))
    for choice in ({"species": "all"}, {"group": "species"}, {"predictor": "species"}):
        assert len(read_survey(plots, **choice).rows) == 30


def test_a_label_called_total_is_data(plots):
    plots["plot"] = np.resize(["partial", "total"], 30)
    assert len(read_survey(plots, group="plot").rows) == 30
    assert len(read_survey(plots.assign(n=10, died=0), group="plot").rows) == 30


def test_subtotals_are_not_data(plots):
    parts = [part for _, part in plots.groupby("year")]
    sums = [d[:1].assign(plot="Subtotal", n=d.n.sum(), died=d.died.sum()) for d in parts]
    frame = pd.concat([d for pair in zip(parts, sums, strict=True) for d in pair])
    assert read_survey(frame).digest == read_survey(plots).digest


def test_a_species_code_is_never_matched_by_its_start(plots):
    with pytest.raises(InputError, match="no species '31'"):
        read_survey(plots.assign(spcd=316), species="31")


def test_a_difference_of_dates_is_an_interval(plots):
    plots["t"] = pd.Timestamp("2005-01-01") - pd.Timestamp("2001-01-01")
    assert set(read_survey(plots, interval="t", interval_unit="days").rows.years) == {4}


def test_status_codes_are_accounted_for():
    survey = read_survey(
        pd.DataFrame({"tag": 1, "status": ["A", "AU", "ds", "DC", None, "A"]}), alive="*", **TREES
    )
    assert list(survey.rows.died) == [0, 0, 1, 1, 0]
    assert set(survey.account.codes) == {
        ("A", "alive", 2),
        ("AU", "alive", 1),
        ("ds", "dead", 1),
        ("DC", "dead", 1),
        ("(missing)", "dropped", 1),
    }


@pytest.mark.parametrize("code", ["DN", "not found", "Unknown"])
def test_a_doubtful_code_is_never_counted_alive(code):
    frame = pd.DataFrame({"status": ["A", "DS", code]})
    with pytest.raises(InputError, match=f"{code} .1 row.*line 4.*alive="):
        read_survey(frame, **TREES)
    assert list(read_survey(frame, alive="A", **TREES).account.dropped.line) == [4]


def test_dead_codes_that_never_occur():
    frame = pd.DataFrame({"status": ["1", "0"]})
    with pytest.raises(InputError, match="It has: 1, 0"):
        read_survey(frame, **TREES)
    with pytest.raises(InputError, match="DS, DC of `dead=`"):
        read_survey(frame, alive="*", **TREES)
    with pytest.raises(InputError, match="A of `alive=`"):
        read_survey(frame, alive="A", **(TREES | {"dead": 1}))


def test_a_split_does_not_read_another_code_as_alive_in_each_part():
    frame = pd.DataFrame({"site": list("aabb"), "status": ["A", "DS", "P", "DS"]})
    with pytest.raises(InputError, match="several codes"):
        split_survey(frame, "site", **TREES)


def test_help_lists_every_option():
    entries = re.findall(r"^ *(\w+) : ", read_survey.__doc__, re.MULTILINE)
    assert entries == ["source", *(field.name for field in fields(Options))]


def test_informative_missingness_stops_with_both_rates():
    frame = pd.DataFrame({"n": 1, "died": [1] * 20 + [0] * 180, "x": np.arange(200.0)})
    frame.loc[:9, "x"] = np.nan
    options = {"group": "none", "predictor": "x"}
    with pytest.raises(InputError, match=r"10 of 20 deaths.*10.00% to 5.26%"):
        read_survey(frame, **options)
    assert "--missing" in inspect_survey(frame, **options).notes[0]
    assert "5.26%" in read_survey(frame, missing="drop", **options).notes[0]
    assert read_survey(frame, missing="indicator", **options).rows.died.sum() == 20


def test_random_gaps_in_overdispersed_plots_seldom_stop_a_run():
    rng = np.random.default_rng(2)
    stops = 0
    for _ in range(60):
        x = np.where(np.arange(40) < 12, np.nan, rng.normal(size=40))
        frame = pd.DataFrame({"n": 50, "died": rng.binomial(50, rng.beta(0.4, 2, 40)), "x": x})
        stops += inspect_survey(frame, group="none", predictor="x").account.bias is not None
    assert stops <= 7  # a 5% test; more than 7 of 60 has probability 0.01


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda d: d.assign(died=d.died * (d.year > 2001)), "1 group with no deaths (2001)"),
        (lambda d: d.assign(died=d.n.where(d.year == 2006, 1)), "no survivors (2006)"),
        (lambda d: d[:21], "only one row (2011)"),
        (lambda d: d[:10], "There is one group"),
        (lambda d: d.assign(died=0), "No tree died"),
        (lambda d: d.assign(tot_annual_pp=d.year), "confounded with year"),
        (lambda d: d.assign(n=1, died=d.died % 2), "Every row is one tree"),
    ],
)
def test_caveats(plots, change, note):
    assert read_survey(plots).notes == ()
    assert note in read_survey(change(plots)).describe()


def test_limits(plots):
    many = pd.DataFrame({"n": 1, "died": 0, "year": range(limits.GROUPS + 1)})
    with pytest.raises(InputError, match="Too many groups"):
        read_survey(many, predictor="none")
    with pytest.raises(InputError, match="100,000 trees per row"):
        read_survey(plots.assign(n=limits.TREES_PER_ROW + 1))


def test_split_keeps_the_others_when_one_fails(plots):
    plots["species"] = SPECIES
    plots.loc[1, "died"], plots.loc[29, "species"] = 99, None
    surveys = split_survey(plots, "Species")
    assert list(surveys) == ["Acer rubrum", "Acer saccharum", "Tsuga canadensis", "NA"]
    assert "line 3 (99" in str(surveys["Acer rubrum"])
    assert "line 31" in str(surveys["NA"])
    tsuga = surveys["Tsuga canadensis"]
    assert tsuga.digest == read_survey(plots, species="Tsuga").digest
    assert (tsuga.account.read, tsuga.account.filtered) == (30, 20)


def test_simulated_only_when_true_throughout(plots):
    assert "SIMULATED" in read_survey(plots.assign(simulated=True)).describe()
    assert not read_survey(plots.assign(simulated=plots.index > 0)).simulated


def test_a_survey_is_detached_read_only_and_picklable(plots):
    original = read_survey(plots, predictor=["bs(dbh, df=4)", "soil"])
    digest = original.digest
    plots.loc[0, "n"] += 1
    survey = pickle.loads(pickle.dumps(original, protocol=4))
    assert survey.rows.trials[0] == plots.n[0] - 1
    assert read_survey(plots, predictor=["bs(dbh, df=4)", "soil"]).digest != digest
    np.testing.assert_array_equal(survey.grid("dbh")[1], original.grid("dbh")[1])
    with pytest.raises(ValueError, match="read-only"):
        survey.rows.x[0] = 0


def test_imports_stay_light(plots, write):
    code = (
        "import sys, tsuga.data.rows, tsuga.cli.check; assert 'pandas' not in sys.modules;"
        "tsuga.read_survey(sys.argv[1]); assert not {'formulaic', 'scipy'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code, write(plots.to_csv())], check=True)


def test_a_plot_label_in_several_groups_is_noted():
    table = pd.DataFrame({"n": 5, "died": 1, "year": [1, 1, 2, 2], "plot": list("abac")})
    survey = read_survey(table, predictor="none", plot="plot")
    assert any(note.startswith("1 plot label found in more than one year") for note in survey.notes)
