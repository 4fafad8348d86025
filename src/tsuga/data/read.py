"""Read a survey, or one survey for each value of a column."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypedDict, Unpack

from tsuga import limits
from tsuga.data.formula import Formula, names_in, parse_formula
from tsuga.data.survey import Survey, assemble
from tsuga.errors import InputError
from tsuga.reading.account import Filter
from tsuga.reading.cleaning import clean
from tsuga.reading.files import Source, read_table
from tsuga.reading.labels import in_order, matches, settle_spellings
from tsuga.reading.options import Options
from tsuga.reading.outcomes import check_dead_codes
from tsuga.reading.selection import resolve_species, select, sole_species, species_columns
from tsuga.reading.table import Table
from tsuga.wording import lines

_REMEDIES = {
    "died": "Name the deaths with --died or --survived; with one row a tree, --status and --dead.",
    "trials": "Name the trees at risk with --trials; with one row a tree, --status and --dead.",
    "group": "Name the groups with --group COL, or --group none.",
    "predictor": "Name a predictor with --predictor TERM, or --predictor none.",
}


class Keywords(TypedDict, total=False):
    """The data options, which docs/data.md describes."""

    died: str | None
    survived: str | None
    trials: str | None
    status: str | None
    dead: object
    alive: object
    group: str | None
    plot: str | None
    interval: str | None
    interval_unit: str | None
    predictor: str | Iterable[str] | None
    missing: str | None
    species: str | None
    where: Mapping[str, object] | None
    sheet: str | None
    encoding: str | None
    decimal: str | None
    spellings: str | None


def read_survey(source: Source, **options: Unpack[Keywords]) -> Survey:
    """Read and check a table of tree deaths from a file or a DataFrame.

    The keywords are the data options of `tsuga check --help`. By default the deaths are `died`
    of `n`, grouped by `year`, with the predictor `tot_annual_pp`; `group` and `predictor` can be
    "none". `predictor`, `dead`, `alive` and each value of `where` can be a list.

    >>> read_survey("plots.csv", species="Tsuga", predictor=["log(dbh)", "soil"])
    """
    return _unbiased(inspect_survey(source, **options))


def inspect_survey(source: Source, **options: Unpack[Keywords]) -> Survey:
    """As `read_survey`, but a bias from dropping incomplete rows is a note and not an error."""
    table, resolved, formula = _open(source, Options.from_keywords(options))
    return _build(*select(table, resolved), resolved, formula)


def split_survey(
    source: Source, by: str, **options: Unpack[Keywords]
) -> dict[str, Survey | InputError]:
    """One survey for each value of column `by`, or the error that says why there is none."""
    table, resolved, formula = _open(source, Options.from_keywords(options), by)
    by = table.require(by, "Check --by.")
    table, filters = select(table, resolved)
    is_species = by in species_columns(table)
    labels = table.labels(by)
    limits.refuse_above(limits.GROUPS, labels.nunique(), f"values of {by!r}", "Check --by.")
    spellings = resolved.spellings or ("merge" if is_species else None)
    labels = in_order(settle_spellings(labels, spellings))
    positions = labels.groupby(labels).indices
    surveys: dict[str, Survey | InputError] = {}
    for value in labels.cat.categories:
        part = table.take(positions[value])  # type: ignore[arg-type]
        own = replace(resolved, where=tuple((dict(resolved.where) | {by: (value,)}).items()))
        own = replace(resolved, species=value) if is_species else own
        step = Filter(f"{by} is not {value}", len(table) - len(part))
        try:
            surveys[value] = _unbiased(_build(part, (*filters, step), own, formula))
        except InputError as error:
            surveys[value] = error
    if labels.isna().any():
        blank = lines(labels.index[labels.isna()])
        surveys["NA"] = InputError(f"{by!r} has no value on {blank}, so no survey has those rows.")
    return surveys


def _open(source: Source, options: Options, *others: str) -> tuple[Table, Options, Formula]:
    """Read the table, and spell the options' columns and species as it does."""
    wanted = [*options.columns().values(), *dict(options.where), *others, *options.predictor]
    wanted += [name for term in options.predictor for name in names_in(term)]
    table = read_table(source, wanted, options)
    columns = {
        role: table.require(name, _REMEDIES.get(role, f"Check --{role}."))
        for role, name in options.columns().items()
    }
    counts = [columns[role] for role in ("died", "survived", "trials") if role in columns]
    if len(set(counts)) < len(counts):
        raise InputError(
            f"Column {counts[0]!r} cannot be both of the counts. {_REMEDIES['trials']}"
        )
    formula = parse_formula(
        options.predictor, table.find, lambda name: table.require(name, _REMEDIES["predictor"])
    )
    where = tuple((table.require(name, "Check --where."), values) for name, values in options.where)
    options = replace(options, where=where, predictor=formula.terms, sheet=table.sheet, **columns)  # type: ignore[arg-type]
    if options.status is not None:
        check_dead_codes(table.labels(options.status), options)
    return table, resolve_species(table, options), formula


def _build(table: Table, filters: tuple[Filter, ...], options: Options, formula: Formula) -> Survey:
    options = sole_species(table, options, [options.group, *formula.variables])
    numeric: dict[str, bool | None] = dict.fromkeys(formula.variables)
    numeric |= dict.fromkeys(formula.numeric, True) | dict.fromkeys(formula.categorical, False)
    may_lack = formula.variables if options.missing == "indicator" else ()
    cleaned = clean(table, filters, options, numeric, may_lack)
    flag = table.find("simulated")
    simulated = flag is not None and matches(table.labels(flag), ("true", "1", "yes"), None).all()
    return assemble(cleaned, formula, options, table.name, bool(simulated))


def _unbiased(survey: Survey) -> Survey:
    if survey.account.bias is not None and survey.options.missing is None:
        reasons = ", ".join(survey.account.dropped["reason"].unique())
        raise InputError(
            f"{survey.account.bias} Reasons: {reasons}. Give --missing indicator to keep rows that "
            "lack a predictor, or --missing drop to accept the shift."
        )
    return survey
