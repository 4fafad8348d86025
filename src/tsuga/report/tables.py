"""A run's tables as users get them, in files and from `Study`."""

from pathlib import Path

import pandas as pd

from tsuga.predict.effects import Effect
from tsuga.record.record import Record
from tsuga.report.manuscript import estimates_markdown, estimates_table
from tsuga.results import table
from tsuga.spreadsheet import write_csv


def table_names(record: Record) -> list[str]:
    return [*record.findings.names, "estimates"]


def named_table(record: Record, name: str) -> pd.DataFrame:
    if name == "estimates":
        return estimates_table(record)
    if name == "effects":
        lines = [line.labelled(record.request.labels) for line in record.findings.effects]
        return record.findings.with_warnings(table(Effect, lines))
    return record.findings.table(name)


def write_tables(record: Record, folder: Path) -> None:
    for name in table_names(record):
        write_csv(named_table(record, name), folder / f"{name}.csv")
    if record.built_in:
        (folder / "estimates.md").write_text(estimates_markdown(record), encoding="utf-8")
