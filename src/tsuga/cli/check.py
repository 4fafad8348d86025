"""`tsuga check`: what is read from a file and what is dropped."""

import argparse
import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from tsuga.cli.data_options import add_data, add_data_options, data_options
from tsuga.cli.run import add_options
from tsuga.cli.study_file import with_study_file

if TYPE_CHECKING:
    from tsuga.data.survey import Survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, with every dropped row")
    add_data_options(parser)


def execute(args: argparse.Namespace) -> None:
    from tsuga.data.read import inspect_survey

    args = with_study_file(args, add_options)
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
        "mean_interval_years": float(rows.exposure.mean()) if rows.annual else None,
        "species": survey.options.species,
        "simulated": survey.simulated,
        "group_labels": survey.groups,
        "terms": [asdict(term) for term in survey.terms],
        "status_codes": [code._asdict() for code in account.codes],
        "dropped_rows": survey.locate(account.dropped).to_dict("records"),
        "censuses": account.cases and account.cases._asdict(),
        "joins": [match._asdict() for match in account.joins],
        "notes": survey.notes,
        "digest": survey.digest,
    }
