"""Species: which column names them, which one is meant, and that none are pooled unasked."""

import re
from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from tsuga.errors import InputError
from tsuga.reading.labels import fold, label, matches, settle_spellings
from tsuga.reading.options import Options
from tsuga.reading.table import Table, name_key
from tsuga.wording import listing, nearest

SPECIES_COLUMNS = (
    *("species", "speciesname", "scientificname", "latinname", "taxon", "treespecies"),
    *("speciescode", "speciesid", "spcode", "spcd", "spp", "sp"),
)


def species_columns(table: Table) -> list[str]:
    keys = [name_key(name) for name in table.header]
    return [table.header[keys.index(key)] for key in SPECIES_COLUMNS if key in keys]


def with_genus(table: Table, options: Options, known: Collection[str] = ()) -> Table:
    """Put the genus before each epithet, if two genera share one, as Abies and Quercus do alba.

    It is also done where the options or the `known` labels of a survey have such full names.
    """
    if (genus_column := table.find("genus")) is None:
        return table
    genus, chosen = _names(table, genus_column), pd.Series(True, index=table.cells.index)
    asked = [*known, options.species or ""]
    for column, sign, values in options.conditions():
        if sign in ("", "!=") and (name := table.find(column)):
            chosen &= matches(table.labels(name), values, options.spellings) != bool(sign)
            asked += values
    for column in species_columns(table):
        epithet = _names(table, column)
        full = (genus.astype(str) + " " + epithet.astype(str)).fillna(epithet.astype(str))
        shared = (genus[chosen].groupby(epithet[chosen]).nunique() > 1).any()
        if shared or matches(full[genus.notna()].dropna().astype("category"), asked, None).any():
            table = table.assign(column, full)
    return table


def resolve_species(table: Table, options: Options) -> Options:
    """Spell --species as the file does. The genus or the epithet will do, if only one fits."""
    if options.species is None or options.species.lower() == "all":
        return options if options.species is None else replace(options, species="all")
    if not (columns := species_columns(table)):
        raise InputError(
            f"{table.name} has no column of species, such as 'species' or 'sp'. "
            "Use `--where COL=NAME`, or leave out --species."
        )
    wanted = fold(label(options.species))
    first_words = re.compile(re.escape(wanted) + r"[\W_]")
    for column in columns:
        names = list(_names(table, column).cat.categories)
        found = [name for name in names if fold(name) == wanted]
        found = found or [name for name in names if first_words.match(fold(name))]
        found = found or [name for name in names if fold(name).partition(" ")[2] == wanted]
        if len(found) == 1:
            return replace(options, species=found[0])
        if found:
            raise InputError(f"`--species {options.species}` fits {listing(found, 40)}. Name one.")
    names = sorted(_names(table, columns[0]).cat.categories)
    raise InputError(
        f"{table.name} has no species {options.species!r}.{nearest(options.species, names)} "
        f"It has: {listing(names, 60)}."
    )


def sole_species(table: Table, options: Options, modelled: Collection[str | None]) -> Options:
    """With no choice of species made, record the only one, or refuse to pool several unasked."""
    columns = species_columns(table)
    chosen = {*modelled, *(each.column for each in options.conditions() if not each.sign)}
    if options.species is not None or not columns or chosen.intersection(columns):
        return options
    species = _names(table, columns[0])
    rows = species.value_counts()
    if len(rows) <= 1:
        return replace(options, species=next(iter(rows.index), None))
    if any(_same_partition(species, table.labels(name)) for name in chosen if name):
        return options
    raise InputError(
        f"{table.name} has {len(rows):,} species in {columns[0]!r}: "
        f"{listing(list(rows.index), 60)}. Choose one with `--species NAME`, fit each with "
        f"`--by {columns[0]}`, use `--group {columns[0]}`, or pool them with `--species all`."
    )


def _same_partition(species: pd.Series, other: pd.Series) -> bool:
    """Whether another column names the same species in other words."""
    pairs = pd.DataFrame({"species": species, "other": other}).dropna().drop_duplicates()
    return len(pairs) > 1 and pairs["species"].is_unique and pairs["other"].is_unique


def _names(table: Table, column: str) -> pd.Series:
    return settle_spellings(table.labels(column), "merge")
