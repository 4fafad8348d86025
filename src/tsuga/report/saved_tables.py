"""A run's tables as users get them, in files and from `Study`."""

import pandas as pd

from tsuga.record.record import Record
from tsuga.report.manuscript import estimates_table


def table_names(record: Record) -> list[str]:
    return [*record.findings.names, "estimates"]


def named_table(record: Record, name: str) -> pd.DataFrame:
    return estimates_table(record) if name == "estimates" else record.findings.table(name)
