"""What a family or a term declares about each of its parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from tsuga.data.rows import Rows
from tsuga.model.priors import Prior


@dataclass(frozen=True)
class Parameter:
    """An array with one axis for a factor's levels and one for columns of x, if it has them.

    A partially pooled effect has no `prior` of its own: it is normal, and `around` names the
    parameters that are its mean (None for zero) and its sd.

    Its draws go by `name`. Tables show `stem`, if it has one, with `entries` in place of columns.
    """

    name: str
    prior: Prior | None = None
    role: str = ""  # the field of `Priors` that sets its prior
    factor: str | None = None
    columns: tuple[int, ...] | None = None
    around: tuple[str | None, str] | None = None
    length: int | None = None  # of an axis that does not run over columns
    stem: str = ""
    entries: tuple[str, ...] = ()

    def shape(self, rows: Rows) -> tuple[int, ...]:
        levels = () if self.factor is None else (rows.factors[self.factor].size,)
        width = self.length if self.columns is None else len(self.columns)
        return levels if width is None else (*levels, width)

    def entry_names(self, rows: Rows) -> tuple[str, ...]:
        return self.entries or tuple(rows.columns[k] for k in self.columns or ())

    def labels(self, rows: Rows, suffix: str = "") -> list[str]:
        """The name of each of its values in a table."""
        levels = rows.factors[self.factor].labels if self.factor else ()
        axes = [axis for axis in (levels, self.entry_names(rows)) if axis]
        return indexed((self.stem or self.name) + suffix, axes)


def indexed(name: str, axes: Sequence[Sequence[object]]) -> list[str]:
    return [f"{name}[{', '.join(map(str, at))}]" if at else name for at in product(*axes)]
