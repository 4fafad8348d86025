"""Excel workbooks."""

from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from tsuga.reading.headers import choose_sheet, find_header
from tsuga.reading.options import Options
from tsuga.reading.species import SPECIES_COLUMNS
from tsuga.reading.table import TOP, Table, name_key
from tsuga.wording import refuse_cells


def read_workbook(path: Path, keys: set[str], options: Options) -> Table:
    from openpyxl import load_workbook  # type: ignore[import-untyped]

    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        for page in book.worksheets:
            page.reset_dimensions()  # some programs record a wrong size
        tops = {page.title: list(islice(page.values, TOP)) for page in book.worksheets}
        sheet = choose_sheet(path.name, tops, keys, options.sheet)
        at = find_header(tops[sheet], keys)[1]
        header = tops[sheet][at] if tops[sheet] else ()
        width = max((i for i, cell in enumerate(header, 1) if cell is not None), default=1)
        rows = book[sheet].iter_rows(min_row=at + 2, max_col=width, values_only=True)
        filled = {line: row for line, row in enumerate(rows, at + 2) if row.count(None) < width}
    cells = pd.DataFrame(list(filled.values()), index=list(filled), dtype=object)
    used = {*keys, *SPECIES_COLUMNS, "genus"}
    gaps = [i for i in range(cells.shape[1]) if header[i:] and name_key(header[i]) in used]
    if gaps := [i for i in gaps if cells[i].isna().any()]:
        # Only the slow way of loading shows merged cells and formulas, so it waits for a gap.
        page = load_workbook(path)[sheet]
        counts = {name_key(name) for name in options.counts()}
        for i in gaps:
            column = cells[i].rename(header[i])
            _refuse_unsaved_formulas(page, column, i + 1)
            cells[i] = _fill_merged(page, column, i + 1, is_count=name_key(header[i]) in counts)
    return replace(Table.from_cells(path.name, header[:width], cells), sheet=sheet)


def _refuse_unsaved_formulas(page: Any, cells: pd.Series, column: int) -> None:
    """A formula may give an empty cell, but not all of a column's formulas do."""
    lines = [line for line in cells.index if page.cell(line, column).data_type == "f"]
    if cells[lines].isna().all():
        refuse_cells(
            pd.Series([page.cell(line, column).value for line in lines], index=lines),
            f"The formulas in column {cells.name!r} have no saved values",
            "Open the workbook in Excel or LibreOffice and save it, which works them out.",
        )


def _fill_merged(page: Any, cells: pd.Series, column: int, is_count: bool) -> pd.Series:
    """A cell that is merged down over several rows holds its value in each of them."""
    cells = cells.copy()
    for block in page.merged_cells.ranges:
        if block.min_col == column and block.min_row in cells.index:
            covered = cells.loc[block.min_row : block.max_row]
            if is_count and len(covered) > 1:
                refuse_cells(
                    covered.iloc[:1].dropna(),
                    f"A count in column {cells.name!r} is merged over several rows",
                    "It could be each row's count or their sum. Write each row's own count.",
                )
            cells.loc[block.min_row : block.max_row] = covered.iloc[0]
    return cells
