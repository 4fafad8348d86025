"""Each kind of stop, on seeded tables that have the fault and on their like that do not."""

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook
from scipy.special import expit

from tsuga import InputError, read_survey

TREES = {"status": "status", "dead": "D", "group": "none", "predictor": "none"}
DAYS = TREES | {"interval": "days", "interval_unit": "days"}
X = {"group": "none", "predictor": "x"}


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def trees(dead, **columns):
    return pd.DataFrame({"status": np.where(dead, "D", "A"), **columns})


def stops(table, **options):
    try:
        read_survey(table, **options)
    except InputError:
        return True
    return False


@pytest.mark.parametrize("code", [-99, -99.9, -1, 9999, 8888, -32768, 32767, -3.4e38, 1e20])
@pytest.mark.parametrize("rows", [1, 10])
def test_a_code_among_rainfalls(rng, code, rows):
    table = pd.DataFrame({"n": 9, "died": 1, "x": rng.normal(1100, 100, 120).astype("float32")})
    table.loc[: rows - 1, "x"] = np.float32(code)
    with pytest.raises(InputError, match="far from all the rest: line 2 "):
        read_survey(table, **X)
    assert list(read_survey(table, na=[code], **X).rows.line) == list(range(2 + rows, 122))
    assert len(read_survey(table, keep_outliers=True, **X).rows) == 120


@pytest.mark.parametrize(
    ("column", "code"), [("dbh", 999), ("dbh", -99), ("n", 999), ("months", 999)]
)
def test_a_code_in_any_column_of_numbers(plots, column, code):
    options = {"predictor": "dbh", "interval": "months", "interval_unit": "months"}
    plots.loc[4, column] = code
    with pytest.raises(InputError, match=rf"line 6 \({code}\).*`na={code}`"):
        read_survey(plots, **options)
    dropped = read_survey(plots, na=code, **options).account.dropped
    assert dropped[["line", "reason"]].to_numpy().tolist() == [[6, f"missing {column}"]]


def test_further_codes_may_be_words_and_may_be_labels(plots):
    plots = plots.astype(object)
    plots.loc[0, "dbh"], plots.loc[1, "year"], plots.loc[2, "died"] = "N.M.", 0, -9
    dropped = read_survey(
        plots.assign(died=plots.died.replace(0, 1)), predictor="dbh", na="n.m.,0,-9"
    ).account.dropped
    assert list(dropped.reason) == ["missing dbh", "missing year", "missing died"]


@pytest.mark.parametrize("code", [-32768, 65535, -3.4e38])
def test_a_code_in_half_of_the_rows(rng, code):
    x = np.where(np.arange(120) % 2, code, rng.normal(1100, 100, 120))
    assert stops(pd.DataFrame({"n": 9, "died": 1, "x": x}), **X)
    assert not stops(pd.DataFrame({"n": 9, "died": 1, "x": np.where(x == code, 0, x)}), **X)


def test_a_code_of_zero_spares_the_rows_with_no_deaths(rng):
    table = pd.DataFrame({"n": 9, "died": np.arange(120) % 3, "x": rng.normal(1100, 100, 120)})
    table.loc[1, "x"] = 0
    with pytest.raises(InputError, match="`na='x=0'`"):
        read_survey(table, **X)
    with pytest.raises(InputError, match="every row in which 'died' is 0"):
        read_survey(table, na=0, **X)
    assert list(read_survey(table, na="X=0", **X).account.dropped.line) == [3]


@pytest.mark.parametrize("word", ["Total", "All", "Gesamt", None])
@pytest.mark.parametrize("plots", [3, 30])
def test_subtotals_in_a_column_that_is_not_used(rng, word, plots):
    parts = []
    for year in range(2000, 2010):
        n = rng.integers(5, 30, plots)
        died, names = rng.binomial(n, 0.2), [f"p{k}" for k in range(plots)]
        columns = {"site": [*names, word], "n": [*n, n.sum()], "died": [*died, died.sum()]}
        parts.append(pd.DataFrame({"year": year, **columns}))
    table = pd.concat(parts, ignore_index=True)
    assert read_survey(table, predictor="none").rows.trials.sum() == table["n"].sum() / 2


@pytest.mark.parametrize(
    ("tag", "time", "censuses"),
    [
        ("TreeUID", "year", [2000, 2005, 2010]),
        ("arbre", "annee", [2000, 2005, 2010]),
        ("unique_id", "measurement", [1, 2, 3]),
    ],
)
def test_a_long_table_under_other_names(rng, tag, time, censuses):
    dead = (rng.random((200, 3)) < [0, 0.15, 0.15]).cumsum(axis=1) > 0
    number = np.repeat(np.arange(200), 3)
    table = trees(dead.ravel(), plot=number // 20, **{tag: number, time: censuses * 200})
    counted = table.assign(n=1, died=dead.ravel().astype(int)).drop(columns="status")
    with pytest.raises(InputError, match=f"each '{tag}' recurs by '{time}'"):
        read_survey(table, **TREES)
    assert stops(counted, group="none", predictor="none")
    assert not stops(table.assign(status=rng.permutation(table["status"])), **TREES)


SKEWED = {
    "lognormal": lambda rng, n: rng.lognormal(3, 1, n).round(1),
    "very skewed": lambda rng, n: rng.lognormal(0, 2.5, n),
    "Pareto": lambda rng, n: 10 * (1 + rng.pareto(2, n)),
    "mostly zero": lambda rng, n: rng.exponential(5, n) * (rng.random(n) < 0.4),
    "counts": lambda rng, n: rng.negative_binomial(0.7, 0.1, n),
    "both signs": lambda rng, n: rng.standard_t(4, n),
    "near zero": lambda rng, n: rng.normal(5, 2, n),
    "doses": lambda rng, n: rng.choice([0, 1, 10, 100, 1000], n),
}


@pytest.mark.parametrize("shape", SKEWED)
def test_skewed_predictors_seldom_stop(rng, shape):
    tables = [pd.DataFrame({"n": 9, "died": 1, "x": SKEWED[shape](rng, n)}) for n in [40, 300] * 20]
    assert sum(stops(table, **X) for table in tables) <= 1


@pytest.mark.parametrize("after", [np.nan, 0, -1, 999, -9999])
@pytest.mark.parametrize("share", [1, 0.95])
def test_a_value_of_the_dead(rng, after, share):
    dead = rng.random(1000) < 0.1
    dbh = np.where(dead & (rng.random(1000) < share + 0.02), after, rng.lognormal(3, 0.5, 1000))
    with pytest.raises(InputError, match="only dead trees"):
        read_survey(trees(dead, x=dbh), **(TREES | X), missing="indicator")


def test_levels_of_the_dead_and_a_gap_in_some_of_them(rng):
    dead = rng.random(1000) < 0.2
    crown = np.where(dead, rng.choice(["snag", "log"], 1000), rng.choice(["top", "under"], 1000))
    fallen = np.where(dead & (rng.random(1000) < 0.3), np.nan, rng.random(1000))
    for x in (crown, fallen):
        with pytest.raises(InputError, match="only dead trees"):
            read_survey(trees(dead, x=x), **(TREES | X), missing="indicator")


def test_a_gap_in_all_the_dead_and_a_few_of_the_living(rng):
    dead = rng.random(1000) < 0.05
    table = trees(dead, x=np.where(dead | (rng.random(1000) < 0.05), np.nan, rng.random(1000)))
    with pytest.raises(InputError, match="only dead trees"):
        read_survey(table, **(TREES | X), missing="indicator")


def test_a_plot_that_was_wiped_out_is_data(rng):
    plot = np.arange(600) // 30
    dead = (rng.random(600) < 0.1) | (plot == 3)
    table = trees(dead, x=rng.normal(500, 90, 20)[plot], days=np.where(plot == 3, 300, 400 + plot))
    assert read_survey(table, **(DAYS | X)).rows.died.sum() == dead.sum()


@pytest.mark.parametrize("size", [300, 5000])
@pytest.mark.parametrize("entry", [0, 400])
def test_times_to_death_stop_and_census_intervals_do_not(rng, size, entry):
    for _ in range(5):
        census, life = 1096 - rng.integers(0, entry + 1, size), np.ceil(rng.exponential(3000, size))
        assert read_survey(trees(life < census, days=census), **DAYS).rows.died.sum() > 0
        with pytest.raises(InputError, match="end at death"):
            read_survey(trees(life < census, days=np.minimum(life, census)), **DAYS)


def test_a_short_interval_may_have_more_deaths(rng):
    days = rng.choice([365, 1825], 2000) + rng.integers(0, 20, 2000)
    assert not stops(trees(rng.random(2000) < np.where(days < 500, 0.4, 0.03), days=days), **DAYS)


def censuses(rng, n=4):
    """200 trees, tagged afresh in each of ten plots, all alive at the first census."""
    tree, step = np.tile(np.arange(200), n), np.repeat(np.arange(n), 200)
    death = rng.geometric(0.15, 200)[tree]
    table = trees(step >= death, plot=tree // 20, tag=tree % 20, year=2000 + 5 * step)
    return table, step, death


@pytest.mark.parametrize("n", [2, 4])
def test_long_tables_stop_and_intervals_of_the_same_trees_do_not(rng, n):
    table, step, death = censuses(rng, n)
    for long in (table, table[step <= death], table.sample(frac=1, random_state=rng)):
        with pytest.raises(InputError, match="one row per tree per census"):
            read_survey(long, **TREES)
    at_risk = (step > 0) & (step <= death)
    assert len(read_survey(table[at_risk], **TREES).rows) == at_risk.sum()
    marked = read_survey(table.assign(at_risk=at_risk), where={"at_risk": True}, **TREES)
    assert marked.rows.died.sum() == (step == death).sum()


def test_tags_that_start_afresh_each_year_are_other_trees(rng):
    table = censuses(rng)[0].assign(status=rng.choice(["A", "D"], 800, p=[0.7, 0.3]))
    assert len(read_survey(table, **TREES).rows) == 800


@pytest.mark.parametrize("copies", [2, 3])
def test_copies_stop_in_any_order(plots, rng, copies):
    stems = trees(rng.random(200) < 0.2, sp=rng.choice(["a", "b"], 200))
    for table, options in (
        (pd.concat([plots] * copies), {}),
        (pd.concat([plots] * copies).sort_values("dbh"), {}),
        (pd.concat([stems] * copies), TREES | {"group": "sp"}),
    ):
        with pytest.raises(InputError, match=f"every row {copies} times"):
            read_survey(table, **options)


def test_single_trees_may_have_identical_rows(rng):
    for size in [10, 40, 400] * 20:
        dbh = rng.integers(10, 14, size)
        dead = (rng.random(size) < expit(dbh - 13)) | (np.arange(size) == 0)
        assert not stops(trees(dead, dbh=dbh), **TREES)
    assert not stops(trees([True, False] * 50), **TREES)


@pytest.mark.parametrize("at", [0, 12, 30])
def test_a_total_anywhere(plots, at):
    def with_row(label, n, column="plot"):
        row = plots[:1].assign(n=n, died=plots.died.sum() * n // plots.n.sum(), **{column: label})
        return pd.concat([plots[:at], row, plots[at:]])

    for column in ("plot", "year", "soil"):
        assert (
            read_survey(with_row("Total", plots.n.sum(), column)).digest
            == read_survey(plots).digest
        )
    for label, n in (
        ("TOTAL:", plots.n.sum() - 9),
        ("Total of plots", plots.n.sum() - 9),
        ("Mean", 17),
    ):
        with pytest.raises(InputError, match=f"summarise.*line {at + 2} "):
            read_survey(with_row(label, n))
    assert len(read_survey(with_row("Mean", 17), allow="totals").rows) == 31


@pytest.mark.parametrize("at", [0, 29])
def test_a_large_row_with_no_deaths_at_either_end_is_no_total(plots, at):
    plots.loc[at, ["n", "died"]] = plots["n"].drop(at).sum(), 0
    assert len(read_survey(plots, keep_outliers=True).rows) == 30


HEAD = "n,died,x,notes\n"


@pytest.mark.parametrize(
    "text",
    [
        'n,notes,died,x\n9,a,1,900\n9,",1,950\n9,",1,990\n9,b,2,980',
        HEAD + '9,1,900,"big\n9,1,950,\n9,1,970,5"\n9,2,980,',
        HEAD + "9,1,9,\n9,1,12,5,\n9,2,8,wind",
        HEAD + "9,1,900\n9,1,1,050\n9,2,980",
        HEAD + "9,1,1,200,\n9,1,1,050,",
        "n,died,x,height,notes\n9,1,900,,\n9,1,1,250,,\n9,1,950,12,",
    ],
)
def test_cells_that_have_run_together_or_apart(write, text):
    with pytest.raises(InputError, match="allow='layout'"):
        read_survey(write(text), **X)


@pytest.mark.parametrize(
    "rows",
    [
        '9,1,900,"fell, then rotted, slowly, it seems\nsee photo"\n9,2,950,',
        "9,1,900,,\n9,2,950,wind",
        "9,1,900,wind,\n9,2,950,",
        "9,1,900,12,\n9,2,950,,",
        "9,1,900\n9,2,950,12",
        '9,1,900,12" stem\n9,2,950,5" stem',
    ],
)
def test_untidy_rows_that_are_sound(write, rows):
    assert list(read_survey(write(HEAD + rows), **X).covariates.x) == [900, 950]


@pytest.mark.parametrize("sep", [" ", ",", ";"])
def test_row_names_from_r(write, sep):
    text = '"n" "died" "x"\n"a" 9 1 900\n"b" 8 2 950'.replace(" ", sep)
    assert list(read_survey(write(text), **X).rows.trials) == [9, 8]


def test_a_merged_count_is_not_guessed_at(plots, tmp_path):
    plots.to_excel(path := tmp_path / "a.xlsx", index=False)
    book = load_workbook(path)
    book.active.merge_cells("D2:D4")
    book.save(path)
    with pytest.raises(InputError, match="'died' is merged over several rows: line 2"):
        read_survey(path)
