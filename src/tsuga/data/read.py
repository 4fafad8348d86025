"""Read a survey, or one survey for each value of a column."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tsuga import limits
from tsuga.data.assembly import assemble
from tsuga.data.formula import names_in
from tsuga.data.structures import Plan, make_plan
from tsuga.data.survey import Origin, Survey
from tsuga.errors import InputError
from tsuga.reading.account import Filter
from tsuga.reading.cleaning import clean, is_duration, source_column
from tsuga.reading.files import Files, Source, Sources, as_sources
from tsuga.reading.filters import refuse_idle_exclusions, select
from tsuga.reading.labels import in_order, matches, settle_spellings
from tsuga.reading.options import Options, numpydoc
from tsuga.reading.outcomes import check_codes_occur, check_one_living_code
from tsuga.reading.preparation import prepare
from tsuga.reading.species import resolve_species, sole_species, species_columns, with_genus
from tsuga.reading.table import Table
from tsuga.wording import lines, naming_files

_PER_TREE = "If the table has one row per tree, give --status and --dead."
_REMEDIES = {
    "died": f"Name the counts with --died or --survived. {_PER_TREE}",
    "trials": f"Name the trees at risk with --trials. {_PER_TREE}",
    "group": "Name the groups with `--group COL`, or give `--group none`.",
}


def read_survey(source: Sources, **options: Any) -> Survey:
    """Read and check a table of tree deaths.

    Parameters
    ----------
    source : str, path or pandas.DataFrame, or a list of them
        A CSV, TSV, xlsx, Parquet, rds or rda file, or the table itself. Several are stacked.
    {options}

    Returns
    -------
    Survey
        The rows that the models will see. Its `describe` accounts for all the others.

    Raises
    ------
    InputError
        If the table cannot be used as it is. The message gives the cause and the remedy.

    Examples
    --------
    >>> survey = tsuga.read_survey("plots.csv", species="Tsuga", predictor=["log(dbh)", "soil"])
    >>> survey.variables
    ('dbh', 'soil')
    """
    return _unbiased(inspect_survey(source, **options))


read_survey.__doc__ = (read_survey.__doc__ or "").format(options=numpydoc())


def inspect_survey(source: Sources, **options: Any) -> Survey:
    """As `read_survey`, but a bias from dropping incomplete rows is a note and not an error."""
    origin = _origin(source, options)
    return _inspect(origin, Options.from_keywords(origin.keywords))


def with_options(survey: Survey, **changes: Any) -> Survey:
    """The survey of the same table with other keywords, such as formulas. No file is read again."""
    if survey.origin is None:
        raise InputError(
            "A saved run keeps only the columns that it used. Read the file with "
            "tsuga.read_survey to try other formulas on it."
        )
    origin = replace(survey.origin, keywords=_held({**survey.origin.keywords, **changes}))
    options = Options.from_keywords(origin.keywords)
    return _unbiased(_inspect(origin, replace(options, sheet=survey.options.sheet)))


def with_more_formulas(survey: Survey, formula: object, source: Sources | None) -> Survey:
    """The same rows, columns and factors, followed by those of further formulas."""
    origin = survey.origin if source is None else _origin(source, {"join": _joined(survey)})
    if origin is None:
        raise InputError(
            "A saved run keeps only the columns that it used. Give its table again as `data=`."
        )
    formulas = survey.options.formula + Options.from_keywords({"formula": formula}).formula
    wider = _inspect(origin, replace(survey.options, formula=formulas))
    old, new = survey.rows, wider.rows
    files = survey.account.files
    if files != wider.account.files and sorted(files) == sorted(wider.account.files):
        raise InputError(f"Give the study's files in their first order: {', '.join(files)}.")
    if lost := sorted(set(old.line.tolist()) - set(new.line.tolist())):
        raise InputError(
            f"The new formula cannot use {lines(lost, wider.account.files)}, and models are "
            "compared only on the same rows. Give all the formulas to one run, which drops those "
            "rows from every model."
        )
    if not old.starts(new):
        raise InputError(
            f"{wider.source} does not give the rows of this study. Give the same table."
        )
    return wider


def _origin(source: Sources, keywords: dict[str, Any]) -> Origin:
    return Origin(as_sources(source), Files(), _held(keywords))


def _held(keywords: dict[str, Any]) -> dict[str, Any]:
    join = keywords.get("join")
    absent = join is None or (isinstance(join, list | tuple) and not join)
    return keywords | {"join": None if absent else as_sources(join)}


def _joined(survey: Survey) -> Sequence[Source]:
    if survey.origin is not None:
        return survey.origin.joined
    paths = survey.paths[len(survey.paths) - len(survey.options.join) :]
    if None in paths:
        raise InputError(
            "A saved run does not keep the DataFrame that was joined. Read the tables again with "
            "tsuga.read_survey, and give it all the formulas."
        )
    return [path for path in paths if path]


def _inspect(origin: Origin, options: Options) -> Survey:
    table, options, plan = _open(origin, options)
    with naming_files(table.past.files):
        survey = _build(*select(table, options), options, plan)
    return replace(survey, origin=origin, paths=origin.paths)


def split_survey(source: Sources, by: str, **options: Any) -> dict[str, Survey | InputError]:
    """One survey for each value of column `by`, or the error that says why there is none."""
    origin = _origin(source, options)
    table, resolved, plan = _open(origin, Options.from_keywords(origin.keywords), by)
    by = table.require(by, "Check --by.")
    with naming_files(table.past.files):
        return _split(origin, *select(table, resolved), by, resolved, plan)


def _split(
    origin: Origin,
    table: Table,
    filters: tuple[Filter, ...],
    by: str,
    resolved: Options,
    plan: Plan,
) -> dict[str, Survey | InputError]:
    if resolved.status and table.fates is None:  # a code must be read alike in every survey
        check_one_living_code(table.labels(resolved.status), resolved)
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
            survey = _unbiased(_build(part, (*filters, step), own, plan))
            surveys[value] = replace(survey, paths=origin.paths)
        except InputError as error:
            surveys[value] = error
    if labels.isna().any():
        blank = lines(labels.index[labels.isna()], table.past.files)
        surveys["NA"] = InputError(f"{by!r} has no value on {blank}, so no survey has those rows.")
    return surveys


def _open(origin: Origin, options: Options, *others: str) -> tuple[Table, Options, Plan]:
    """Read the table, and spell the options' columns and species as it does."""
    wanted = [*options.columns().values(), *others, *options.predictor]
    wanted += [each.column for each in options.conditions()]
    wanted += [name for term in options.predictor + options.formula for name in names_in(term)]
    wanted += names_in(options.unit or "")
    table, options = prepare(origin.files, origin.source, origin.joined, wanted, options)
    with naming_files(table.past.files):
        return _resolve(table, options)


def _resolve(table: Table, options: Options) -> tuple[Table, Options, Plan]:
    columns = {
        role: table.require(name, _REMEDIES.get(role, f"Check --{role}."))
        for role, name in options.columns().items()
    }
    options = replace(options, **columns)  # type: ignore[arg-type]
    counts = options.counts()
    if len(set(counts)) < len(counts):
        raise InputError(
            f"Column {counts[0]!r} cannot be both of the counts. {_REMEDIES['trials']}"
        )
    plan = make_plan(table, options)
    options = replace(
        options,
        where=tuple(
            (table.require(name, "Check --where.") + sign, values)
            for name, sign, values in options.conditions()
        ),
        predictor=plan.formula.terms,
        formula=tuple(f"{written.name}={written.text}" for written in plan.written),
        sheet=table.sheet or options.sheet,
    )
    if options.status is not None and table.fates is None:
        check_codes_occur(table.labels(options.status), options)
    if options.interval is not None and options.interval_unit is None:
        if not is_duration(table, options.interval):
            raise InputError(
                f"Say with --interval-unit if {options.interval!r} is in years, months or days."
            )
        options = replace(options, interval_unit="days")
    table = with_genus(table, options)
    refuse_idle_exclusions(table, options)
    return table, resolve_species(table, options), plan


def _build(table: Table, filters: tuple[Filter, ...], options: Options, plan: Plan) -> Survey:
    formula, factors = plan.formula, [name for columns in plan.factors for name in columns]
    predictors = [source_column(variable, table) for variable in formula.variables]
    options = sole_species(table, options, [options.group, *predictors, *factors])
    numeric: dict[str, bool | None] = dict.fromkeys(formula.variables)
    numeric |= dict.fromkeys(formula.numeric, True) | dict.fromkeys(formula.categorical, False)
    may_lack = formula.variables if options.missing == "indicator" else ()
    flag = table.find("simulated")
    simulated = flag is not None and matches(table.labels(flag), ("true", "1", "yes"), None).all()
    with naming_files(table.past.files):
        cleaned = clean(table, filters, options, numeric, may_lack, [*plan.unit, *factors])
        return assemble(cleaned, plan, options, table.name, bool(simulated))


def _unbiased(survey: Survey) -> Survey:
    if survey.account.bias is not None and survey.options.missing is None:
        reasons = ", ".join(survey.account.dropped["reason"].unique())
        raise InputError(
            f"{survey.account.bias} Reasons: {reasons}. Give `--missing indicator` to keep rows "
            "that lack a predictor, or `--missing drop` to accept the shift."
        )
    return survey
