"""Which rows of a table belong to the survey: the species, --where, and no rows of totals."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from tsuga.errors import InputError
from tsuga.reading.account import Filter
from tsuga.reading.labels import fold, label, matches, settle_spellings
from tsuga.reading.options import Options
from tsuga.reading.table import Table, name_key
from tsuga.wording import listing, nearest

SPECIES_COLUMNS = (
    *("species", "speciesname", "scientificname", "latinname", "taxon", "treespecies"),
    *("speciescode", "speciesid", "spcode", "spcd", "spp", "sp"),
)
_TOTAL = re.compile(r"\b((sub)?totals?|sum)\b", re.IGNORECASE)


def species_columns(table: Table) -> list[str]:
    keys = [name_key(name) for name in table.header]
    return [table.header[keys.index(key)] for key in SPECIES_COLUMNS if key in keys]


def resolve_species(table: Table, options: Options) -> Options:
    """Spell --species as the file does. A first word, such as the genus, will do if unique."""
    if options.species is None or options.species.lower() == "all":
        return options if options.species is None else replace(options, species="all")
    if not (columns := species_columns(table)):
        raise InputError(
            f"{table.name} has no column of species, such as `species` or `sp`. "
            "Use --where COL=NAME, or leave out --species."
        )
    wanted = fold(label(options.species))
    first_words = re.compile(re.escape(wanted) + r"[\W_]")
    for column in columns:
        names = list(_species(table, column).cat.categories)
        found = [name for name in names if fold(name) == wanted]
        found = found or [name for name in names if first_words.match(fold(name))]
        if len(found) == 1:
            return replace(options, species=found[0])
        if found:
            raise InputError(f"--species {options.species!r} fits {listing(found, 40)}. Name one.")
    names = sorted(_species(table, columns[0]).cat.categories)
    raise InputError(
        f"{table.name} has no species {options.species!r}.{nearest(options.species, names)} "
        f"It has: {listing(names, 60)}."
    )


def sole_species(table: Table, options: Options, modelled: Collection[str | None]) -> Options:
    """With no choice of species made, record the only one, or refuse to pool several unasked."""
    columns = species_columns(table)
    chosen = {*modelled, *(column for column, _ in options.where)}
    if options.species is not None or not columns or chosen.intersection(columns):
        return options
    rows = _species(table, columns[0]).value_counts()
    if len(rows) > 1:
        raise InputError(
            f"{table.name} has {len(rows):,} species in {columns[0]!r}: "
            f"{listing(list(rows.index), 60)}. Choose one with --species NAME, fit each with "
            f"--by {columns[0]}, use --group {columns[0]}, or pool them with --species all."
        )
    return replace(options, species=next(iter(rows.index), None))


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
    if (totals := _totals(table, options)).any():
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
    return table, tuple(filters)


def _species(table: Table, column: str) -> pd.Series:
    return settle_spellings(table.labels(column), "merge")


def _totals(table: Table, options: Options) -> np.ndarray:
    """Rows that add up the rows above. A name is not enough: a treatment can be called `total`."""
    totals = np.zeros(len(table), dtype=bool)
    names = [table.find(name) for name in (options.trials, options.died, options.survived)]
    counts = [table.parse(name)[0].fillna(0).to_numpy() for name in names if name]
    if not counts or not counts[0].any() or len(table) < 3:
        return totals
    trees, called = counts[0], _called_total(table, options)
    above = np.cumsum(np.where(called, 0, trees))[called]
    sections = np.diff(above, prepend=0)
    adds_up = (trees[called] == above) | (trees[called] == sections)
    if adds_up.all() and called.sum() < (~called).sum():
        totals = called
    # In a long table, a last row that sums every count needs no name.
    if len(table) > 10 and all(column[-1] == column[:-1].sum() for column in counts):
        totals[-1] = True
    return totals


def _called_total(table: Table, options: Options) -> np.ndarray:
    called = np.zeros(len(table), dtype=bool)
    named = [table.find(options.group), table.find(options.plot), *species_columns(table)]
    for cells in [table.cells.iloc[:, 0], *(table[name] for name in named if name)]:
        words = [text for text in cells.unique() if isinstance(text, str) and _TOTAL.search(text)]
        called |= cells.isin(words).to_numpy()
    called[-1] |= any(_TOTAL.search(str(cell)) for cell in table.cells.iloc[-1])
    return called
