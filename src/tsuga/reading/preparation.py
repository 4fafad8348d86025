"""From the user's files to one table of intervals: stacked, joined, and paired by census."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile

from tsuga import limits
from tsuga.errors import InputError
from tsuga.reading.censuses import pair_censuses, with_interval
from tsuga.reading.files import Files, Source, file_names
from tsuga.reading.joins import join
from tsuga.reading.options import END_CENSUS, END_YEAR, INTERVAL, Options
from tsuga.reading.outcomes import check_codes_occur
from tsuga.reading.species import SPECIES_COLUMNS, species_columns
from tsuga.reading.stacking import refuse_absent_columns, stack
from tsuga.reading.table import Table, find_name
from tsuga.wording import naming_files

_MADE = (END_CENSUS, END_YEAR, INTERVAL)


def prepare(
    files: Files,
    sources: Sequence[Source],
    joined: Sequence[Source],
    wanted: Collection[str],
    options: Options,
) -> tuple[Table, Options]:
    """The table, and the options with the columns of censuses and dates spelt as it does.

    `wanted` are the names of the columns that the models use.
    """
    joins = options.joins()
    if joins and not joined and len(sources) > 1:
        raise InputError("With several files, name the one that has --join-sheet with --join.")
    others = joined or [sources[0]] * len(joins)
    names = file_names([*sources, *others], len(sources))
    wanted = [*wanted, *options.id, *options.dates, *([options.census] if options.census else ())]
    wanted = [*wanted, *(own for each in joins for own, _ in each.on)]
    with naming_files(names):
        table = _stacked(files, sources, names, wanted, options)
        table = replace(table, past=replace(table.past, files=names))

        def joined_to(table: Table, at: int) -> Table:
            number, on = len(sources) + at + 1, joins[at].on
            lacking = [name for name in wanted if not table.find(name)]
            own = replace(options, sheet=joins[at].sheet)
            other = files.read(others[at], [*(b for _, b in on), *lacking], own, joined=at)
            brought = [*wanted, *_species_to_bring(table, options)]
            other = replace(other, name=names[number - 1])
            return join(table, other, number, on, brought, options.spellings)

        # A join may bring the dates, or may need the census that ends each interval.
        early = len([*takewhile(lambda j: not any(_is_made(a, table) for a, _ in j.on), joins)])
        for at in range(early):
            table = joined_to(table, at)
        table, options = _timed(table, options)
        for at in range(early, len(joins)):
            table = joined_to(table, at)
        refuse_absent_columns(table, [name for name in wanted if not find_name(name, _MADE)])
    return table, options


def _stacked(
    files: Files,
    sources: Sequence[Source],
    names: Sequence[str],
    wanted: Collection[str],
    options: Options,
) -> Table:
    tables: list[Table] = []
    for source, name in zip(sources, names, strict=False):
        tables.append(replace(files.read(source, wanted, options), name=name))
        limits.refuse_rows(sum(map(len, tables)))
    return stack(tables)


def _is_made(name: str, table: Table) -> bool:
    return table.find(name) is None and find_name(name, _MADE) is not None


def _species_to_bring(table: Table, options: Options) -> tuple[str, ...]:
    """Species that only a joined table names must not be pooled unasked."""
    if (options.species or "").lower() == "all" or (species_columns(table) and not options.species):
        return ()
    return (*SPECIES_COLUMNS, "genus")


def _timed(table: Table, options: Options) -> tuple[Table, Options]:
    """Pair the censuses, or find the time between two dates."""
    if options.census is None and not options.dates:
        return table, options
    if taken := next(filter(None, map(table.find, _MADE)), None):
        raise InputError(
            f"{table.name} has a column {taken!r}, and tsuga makes one of that name. Rename it."
        )
    if options.dates:
        dates = tuple(table.require(name, "Check --dates.") for name in options.dates)
        options = replace(options, dates=dates)
        refuse_absent_columns(table, dates)
        table = with_interval(table, options)
    else:
        census = table.require(str(options.census), "Check --census.")
        status = table.require(str(options.status), "Check --status.")
        ids = tuple(table.require(name, "Check --id.") for name in options.id)
        options = replace(options, id=ids, census=census, status=status)
        refuse_absent_columns(table, [*ids, census, status])
        check_codes_occur(table.labels(status), options)
        table = pair_censuses(table, options)
        by_year = options.group == END_YEAR and END_YEAR not in table.header
        if by_year or table.find(options.group) == census:
            options = replace(options, group=END_CENSUS)
    if INTERVAL not in table.header:
        return table, replace(options, interval=None, interval_unit=None)
    return table, replace(options, interval=INTERVAL, interval_unit="years")
