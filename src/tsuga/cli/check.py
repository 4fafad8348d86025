"""`tsuga check`: what is read from a file and what is dropped."""

import argparse
import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from tsuga.cli.data_options import add_data_options, data_options

if TYPE_CHECKING:
    from tsuga.data.survey import Survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a CSV, TSV, xlsx, Parquet, rds or rda file")
    parser.add_argument("--json", action="store_true", help="print JSON, with every dropped row")
    add_data_options(parser)


def execute(args: argparse.Namespace) -> None:
    from tsuga.data.read import inspect_survey

    survey = inspect_survey(args.data, **data_options(args))
    print(json.dumps(_facts(survey), indent=2) if args.json else survey.describe())


def _facts(survey: "Survey") -> dict[str, Any]:
    rows, account = survey.rows, survey.account
    return {
        "rows": len(rows),
        "groups": len(survey.groups),
        "trials": int(rows.trials.sum()),
        "died": int(rows.died.sum()),
        "dropped": len(account.dropped),
        "filtered": account.filtered,
        "plots": len(survey.plots),
        "mean_interval_years": None if rows.years is None else float(rows.years.mean()),
        "species": survey.options.species,
        "simulated": survey.simulated,
        "group_labels": survey.groups,
        "terms": [asdict(term) for term in survey.terms],
        "status_codes": [code._asdict() for code in account.codes],
        "dropped_rows": account.dropped.to_dict("records"),
        "notes": survey.notes,
        "digest": survey.digest,
    }
