"""`tsuga evidence`: marginal likelihoods and Bayes factors."""

import argparse

from tsuga.cli.shared import add_saved_run, save_again, show_before_saving, workers

add_arguments = add_saved_run


def execute(args: argparse.Namespace) -> None:
    from tsuga.report.summary import evidence_summary
    from tsuga.study.study import load

    study = load(args.folder)
    with workers(args) as where:
        table = study.bayes_factors(models=args.models, **where)
    show_before_saving(evidence_summary(table, study.record))
    save_again(study, args)
