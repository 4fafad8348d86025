"""Which rows of a table belong to the survey: the species, --where, and no rows of totals."""

from tsuga.errors import InputError
from tsuga.reading.account import Filter
from tsuga.reading.labels import matches
from tsuga.reading.options import Options
from tsuga.reading.species import species_columns
from tsuga.reading.table import Table
from tsuga.reading.totals import find_totals
from tsuga.wording import listing, nearest, refuse_cells


def conditions(table: Table, options: Options) -> list[tuple[str, tuple[str, ...]]]:
    """The wanted values of each filter column that this table has."""
    found = [(name, values) for column, values in options.where if (name := table.find(column))]
    columns = species_columns(table)
    if options.species is None or options.species == "all" or not columns:
        return found
    wanted = (options.species,)
    holding = (c for c in columns if matches(table.labels(c), wanted, options.spellings).any())
    return [(next(holding, columns[0]), wanted), *found]


def select(table: Table, options: Options) -> tuple[Table, tuple[Filter, ...]]:
    """The rows that pass every filter, and how many each filter left out."""
    filters = []
    totals, doubtful = find_totals(table, options)
    if totals.any():
        filters.append(Filter("totals of other rows", int(totals.sum())))
        table = table.take(~totals)
    for column, values in conditions(table, options):
        labels = table.labels(column)
        keep = matches(labels, values, options.spellings)
        if not keep.any():
            known = sorted(labels.cat.categories)
            raise InputError(
                f"No row is left with {column} = {listing(values)}."
                f"{nearest(listing(values), known)} The column has: {listing(known, 40)}."
            )
        blank = int((labels.isna() & ~keep).sum())
        kept = listing([str(text) for text in labels[keep].dropna().unique()] or values)
        rule = f"{column} is not {kept}" + (f" ({blank:,} with no value)" if blank else "")
        filters.append(Filter(rule, int((~keep).sum())))
        table = table.take(keep)
    refuse_cells(
        doubtful[doubtful.index.isin(table.cells.index)],
        "Some rows seem to summarise the others, though they are not their exact sum",
        "Delete those rows. If they are ordinary rows, give `--allow totals`.",
    )
    return table, tuple(filters)
