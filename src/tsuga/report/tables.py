"""A run's tables as users get them, in files and from `Study`."""

import pandas as pd

from tsuga.predict.effects import Effect
from tsuga.record.record import Record
from tsuga.report.manuscript import estimates_table
from tsuga.results import table


def table_names(record: Record) -> list[str]:
    return [*record.findings.names, "estimates"]


def named_table(record: Record, name: str) -> pd.DataFrame:
    if name == "estimates":
        return estimates_table(record)
    if name == "effects":
        lines = [line.labelled(record.request.labels) for line in record.findings.effects]
        return record.findings.with_warnings(table(Effect, lines))
    return record.findings.table(name)
