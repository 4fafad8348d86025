"""The CSV files that tsuga writes and reads back: exact numbers, and text that stays text."""

from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. A leading
# apostrophe gets one too, so that removing one always restores the text.
_RUNS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def write_csv(frame: pd.DataFrame, path: Path | str) -> None:
    """Write `frame` without its index. A missing value is an empty cell."""
    guarded = _map_text(frame, lambda text: f"'{text}" if text.startswith(_RUNS) else text)
    guarded.to_csv(path, index=False)


def read_csv(path: Path | str, text: Iterable[str] = ()) -> pd.DataFrame:
    """Read what `write_csv` wrote. Columns named in `text` stay text where they look numeric."""
    frame = pd.read_csv(
        path,
        dtype={f"{guard}{name}": str for name in text for guard in ("", "'")},
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        low_memory=False,
    )
    return _map_text(frame, lambda text: text.removeprefix("'"))


def _map_text(frame: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """Apply `change` to the header and to every cell that holds text."""
    frame = frame.rename(columns=lambda name: change(str(name)))
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            texts = (value for value in column.unique() if isinstance(value, str))
            if changed := {text: change(text) for text in texts if change(text) != text}:
                cells = column.astype(object)
                frame[name] = cells.mask(cells.isin(changed), cells.map(changed)).infer_objects()
    return frame
