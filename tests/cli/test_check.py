import json

import pytest

from tsuga.cli.main import main

SCBI = (
    "scbi_mortality_2019.csv --status current_year_status --dead DS,DC,DN --alive A,AU --group sp "
    "--where previous_year_status=A,AU --predictor log(last_main_census_dbh) "
    "--interval timeint_days --interval-unit days"
)
FROGS = "reedfrogs.csv --survived surv --trials density --group pred --predictor density"
CATTLE = "cbpp.csv --died incidence --trials size --group herd --predictor C(period)"
PUBLIC = {
    "treedata.csv --species Tsuga": (1406, 16, 12648, 1644, 0),
    "tsuga.rds --plot plot_id": (1406, 16, 12648, 1644, 136),
    FROGS: (48, 2, 1120, 337, 0),
    CATTLE: (56, 15, 842, 99, 0),
    f"{SCBI} --missing indicator": (7670, 46, 7670, 64, 0),
}


def check(capsys, folder, command):
    name, *options = command.split()
    assert main(["check", str(folder / name), "--json", *options]) == 0
    return json.loads(capsys.readouterr().out)


def counts(facts):
    return tuple(facts[name] for name in ("rows", "groups", "trials", "died", "dropped"))


@pytest.mark.parametrize("command", PUBLIC)
def test_public_files_from_their_raw_form(public_data, capsys, command):
    assert counts(check(capsys, public_data, command)) == PUBLIC[command]


def test_all_species_of_the_case_study(public_data, capsys):
    facts = check(capsys, public_data, "treedata.csv --species all")
    assert (facts["rows"], facts["dropped"]) == (21879, 51)


def test_check_reports_the_bias_that_stops_a_run(public_data, capsys):
    facts = check(capsys, public_data, SCBI)
    assert (facts["dropped"], facts["died"]) == (68, 40)
    assert "24 of 64 deaths, moves mortality from 0.83% to 0.53%" in facts["notes"][0]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.csv").write_text(
        'site,n,died,year,tot_annual_pp\n"x,y",5,1,1,10\nz,6,2,2,20\nz,7,,2,5\nw,9,10,3,5\n'
    )
    return tmp_path


def test_filtered_rows_are_not_dropped_rows(folder, capsys):
    facts = check(capsys, folder, 'a.csv --where site="x,y",z')
    assert (*counts(facts), facts["filtered"]) == (2, 2, 11, 3, 1, 1)
    assert facts["dropped_rows"] == [
        {"line": 4, "reason": "missing died", "trials": 7, "died": None}
    ]
    assert facts["terms"][0]["mean"] == 15


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.csv"], "'died' is above 'n': line 5 (10 of 9)"),
        (["b.csv"], "There is no file"),
        (["a.csv", "--group", "yaer"], "Did you mean 'year'?"),
        (["a.csv", "--where", "site"], "COL=V1,V2"),
        (["a.csv", "--encoding", "klingon"], "unknown encoding"),
    ],
)
def test_bad_input_exits_2(folder, capsys, arguments, message):
    assert main(["check", str(folder / arguments[0]), *arguments[1:]]) == 2
    out, err = capsys.readouterr()
    assert message in err
    assert out == ""


@pytest.mark.parametrize(
    "command",
    [
        "check a.csv --group a --group b",
        "run a.csv --out a --seed 1 --seed=2",
        "predict run new.csv --out a --out b",
        "cv run --scheme group --scheme kfold",
        "simulate --out a --seed 1 --seed 1",
    ],
)
def test_a_single_option_given_twice_is_refused(capsys, command):
    assert main(command.split()) == 2
    assert "is given twice" in capsys.readouterr().err
