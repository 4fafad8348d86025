"""From clean rows to a Survey: their factors are numbered and their encoding is learnt."""

from collections.abc import Callable

import pandas as pd

from tsuga import limits
from tsuga.data.design import Design
from tsuga.data.factors import held_out, make_factors
from tsuga.data.formula import Formula
from tsuga.data.new_rows import make_rows
from tsuga.data.structures import Plan, fit_structures
from tsuga.data.survey import Survey
from tsuga.errors import InputError
from tsuga.reading.cleaning import Cleaned
from tsuga.reading.labels import in_order, matches
from tsuga.reading.options import Options
from tsuga.reading.table import find_name
from tsuga.wording import listing


def assemble(
    cleaned: Cleaned,
    plan: Plan,
    options: Options,
    source: str,
    simulated: bool,
    learn: Callable[[Formula, pd.DataFrame], Design] | None = None,
) -> Survey:
    """`learn` stands in for the usual encoding of --predictor."""
    records = cleaned.records
    covariates = _with_references_first(_ordered(cleaned.covariates), options)
    limits.refuse_above(limits.TREES, records["trials"].sum(), "trees", "Split the file.")
    factors = make_factors(records, options, filter(None, [plan.unit, *plan.factors]))
    if learn is None:
        design, structures = fit_structures(plan, covariates, factors)
    else:
        design, structures = learn(plan.formula, covariates), ()
    rows = make_rows(records, covariates, design, factors, *held_out(factors, plan.unit))
    kept = covariates.reset_index(drop=True)
    return Survey(rows, design, options, cleaned.account, source, simulated, kept, structures)


def _with_references_first(covariates: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Each contrast is against a category's first level."""
    names = list(covariates.columns)
    for asked, wanted in options.reference:
        name = find_name(f"C({asked})", names) or find_name(asked, names)
        if name is None or covariates[name].dtype != "category":
            raise InputError(
                f"--reference names {asked!r}, which is not a predictor with categories. "
                f"Make it one with `--predictor 'C({name or asked})'`, or with C() in the formula."
            )
        levels = covariates[name].cat.categories
        chosen = matches(pd.Series(levels, dtype="category"), wanted, options.spellings).to_numpy()
        if len(wanted) != 1 or chosen.sum() != 1:
            raise InputError(
                f"--reference needs one of the levels of {name!r} in the rows used "
                f"({listing(levels, 20)}), not {listing(wanted)}."
            )
        order = [*levels[chosen], *levels[~chosen]]
        covariates[name] = covariates[name].cat.reorder_categories(order)
    return covariates


def _ordered(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy()
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            frame[name] = in_order(column)
    return frame
