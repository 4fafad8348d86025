"""The largest input that tsuga takes. Each limit lies well above any real survey."""

from tsuga.errors import InputError

BYTES = 1_000_000_000
ROWS = 2_000_000
FILES = 1_000
FILE_COLUMNS = 16_384
CELLS = 100_000_000
GROUPS = 2_000
PLOTS = 200_000
TREES_PER_ROW = 100_000
TREES = 1_000_000_000  # sums of trees must fit Stan's 32-bit integers
DESIGN_COLUMNS = 50
TERM_LENGTH = 300
FORMULAS = 20
FORMULA_LENGTH = 1_000
ALL_COLUMNS = 400  # of all a run's formulas together
KNOTS = 100
SMOOTH_COLUMNS = 150
VARYING = 20  # intercepts and slopes of one formula that vary by a factor
CORRELATED = 6
UNIT_EFFECTS = 300  # that belong to one held-out unit alone
YEARS = 200  # low enough to catch days given as years


def refuse_above(limit: int, count: float, what: str, remedy: str) -> None:
    if count > limit:
        raise InputError(f"Too many {what}: {count:,.0f}, where the limit is {limit:,}. {remedy}")


def refuse_rows(count: int) -> None:
    refuse_above(ROWS, count, "rows", "Add up trees by plot, or split the file.")
