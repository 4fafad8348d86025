"""A model as text: its equation, its terms and their priors."""

from collections.abc import Iterator

from tsuga.data.rows import Rows
from tsuga.model.families import Disturbance
from tsuga.model.formula_terms import Smooth
from tsuga.model.model import Model
from tsuga.model.parameters import indexed
from tsuga.model.terms import Term
from tsuga.wording import listing


def equation(model: Model, rows: Rows) -> str:
    """Under the names that parameters.csv uses."""
    terms = model.single_terms
    rate = "p" if rows.years is None else "m"
    lines = [*model.family.equation]
    if rows.years is not None:
        time, per = ("years", "year") if rows.annual else ("censuses", "census")
        lines.append(f"p = 1 - (1 - m)^{time}, where m is the mortality per {per}")
        if isinstance(model.family, Disturbance):
            lines.append(f"The chance of being disturbed is per {per} too.")
    parts = [part for term in terms for part in _parts(term, rows)]
    lines.append(f"{model.link.name}({rate}) = {' + '.join(parts)}")
    for term in terms:
        if around := term.parameters[-1].around:
            sd = term.parameters[0]
            spread = sd.labels(rows)[0] if sd.stem else sd.name
            lines.append(f"{_coefficient(term, rows)} ~ normal({around[0] or 0}, {spread})")
    for p in model.parameters:
        if p.prior is not None:
            lines.append(f"{p.name if p.factor else listing(p.labels(rows), 12)} ~ {p.prior}")
    if model.columns:
        lines.append(
            "Each predictor is centred on its mean and scaled; see `scaling` in manifest.json."
        )
    heading = f"{model.name}: {model.text}" if model.text else model.name
    return "\n  ".join([heading, *lines])


def _parts(term: Term, rows: Rows) -> Iterator[str]:
    if term.is_intercept:
        yield _coefficient(term, rows)
    elif isinstance(term, Smooth):
        yield f"{_coefficient(term, rows)} * {term.label}"
    else:
        names = [rows.columns[k] for k in term.columns or ()] or term.parameters[-1].entries
        yield from (f"{_coefficient(term, rows, name)} * {name}" for name in names)


def _coefficient(term: Term, rows: Rows, column: str = "") -> str:
    last = term.parameters[-1]
    entry = column if term.label in ("", last.stem) else term.label
    indices = [[text] for text in (term.factor and rows.title(term.factor), entry) if text]
    return indexed(last.stem or last.name, indices)[0]
