"""What a family or a term declares about each of its parameters."""

from dataclasses import dataclass

from tsuga.data.rows import Rows
from tsuga.model.priors import Prior

COLUMN = "term"  # the dimension that runs over columns of x, under the name that users see


@dataclass(frozen=True)
class Parameter:
    """An array with one axis for a factor's levels and one for columns of x, if it has them.

    A partially pooled effect has no `prior` of its own: it is normal, and `around` names the
    parameters that are its mean (None for zero) and its sd.
    """

    name: str
    prior: Prior | None = None
    role: str = ""  # the field of `Priors` that sets its prior
    factor: str | None = None
    columns: tuple[int, ...] | None = None
    around: tuple[str | None, str] | None = None

    @property
    def dims(self) -> list[str]:
        dims = [] if self.factor is None else [self.factor]
        return dims if self.columns is None else [*dims, COLUMN]

    def shape(self, rows: Rows) -> tuple[int, ...]:
        levels = () if self.factor is None else (rows.factors[self.factor].size,)
        return levels if self.columns is None else (*levels, len(self.columns))
