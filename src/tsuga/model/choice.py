"""Which models a run fits: its formulas and any presets, each in some families."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tsuga import limits
from tsuga.data.rows import GROUP, Rows
from tsuga.data.survey import Survey
from tsuga.errors import InputError
from tsuga.model.families import BetaBinomial, Binomial, Disturbance, Family
from tsuga.model.formula_terms import Size
from tsuga.model.formulas import formula_terms
from tsuga.model.links import Link
from tsuga.model.marginal import most_unit_effects
from tsuga.model.model import Model
from tsuga.model.presets import presets
from tsuga.model.priors import Priors
from tsuga.model.sizes import Sizes
from tsuga.results import ENSEMBLE

Names = str | Sequence[str] | None
SIZE = "_size"  # in the name of a model that has size terms


def split_names(names: str | Sequence[str]) -> list[str]:
    """Names from a list, or from one text with commas, each once."""
    listed = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for name in listed))


def families(priors: Priors, rows: Rows) -> dict[str, Family]:
    disturbance = Disturbance(priors.rho, priors.disturbance, Sizes.of(rows.trials))
    return {family.name: family for family in (Binomial(), BetaBinomial(priors.rho), disturbance)}


def with_size_terms(model: Model, priors: Priors, rows: Rows) -> Model:
    term = Size("size", None, None, Sizes.of(rows.trials), priors.slope)
    return replace(model, structure=model.structure + SIZE, terms=(*model.terms, term))


def has_size_terms(model: Model) -> bool:
    return any(isinstance(term, Size) for term in model.terms)


def choose_models(
    survey: Survey, names: Names, family: Names, priors: Priors, link: Link
) -> list[Model]:
    """Each formula, then the named presets. With neither, every distinct preset that fits."""
    rows, known = survey.rows, families(priors, survey.rows)
    asked = split_names(family) if family else [Binomial.name, BetaBinomial.name]
    if unknown := [name for name in asked if name not in known]:
        raise InputError(f"There is no family {unknown[0]!r}. Choose from {', '.join(known)}.")
    terms = formula_terms(survey, priors)
    bases = [
        Model(each.name, Binomial(), link, terms[each.name], each.text, each.contents)
        for each in survey.structures
    ]
    if names is None and not bases:
        bases = _useful_presets(priors, rows, link)
    chosen = [replace(base, family=known[name]) for name in asked for base in bases]
    if not family:
        chosen = [m for m in chosen if m.family == Binomial() or not why_not(m, rows)]
    for name in split_names(names or ()):
        chosen += _named(name, survey, priors, link, asked if family else [Binomial.name])
    for model in chosen:
        if reason := why_not(model, rows):
            raise InputError(f"{model.name} cannot be fitted: {reason}")
        effects = most_unit_effects(model, rows)
        what = f"effects of {model.name} within one {rows.unit_name}"
        limits.refuse_above(limits.UNIT_EFFECTS, effects, what, "Choose a smaller --unit.")
    return chosen


def why_not(model: Model, rows: Rows) -> str:
    """Why these rows cannot identify or score the model, if they cannot."""
    factors = [rows.factors[name] for name in model.factors if name != GROUP]
    per_row = [factor.title for factor in factors if factor.size == len(rows)]
    if rows.single_trees and (model.family.parameters or per_row):
        return (
            "every row is one tree, so the data say nothing of the correlation within a row. "
            "Use a binomial model, with --plot for shared plots."
        )
    if model.family.parameters and per_row:
        return (
            f"{per_row[0]} has one row per level, so its effects and the family describe the same "
            "variation. Use `--family binomial`, or leave out that term."
        )
    if not all(map(model.predicts_unseen, rows.unit_factors)):
        return f"an unpooled model cannot predict a held-out {rows.unit_name}. Change --unit."
    if any(isinstance(term, Size) and not term.sizes.names for term in model.terms):
        return "every row has the same number of trees, so size terms would say nothing."
    return ""


def require_distinct(names: Sequence[str]) -> None:
    """Names become files, and some file systems ignore letter case."""
    lower = [ENSEMBLE, *(name.lower() for name in names)]
    if twice := [name for name in names if lower.count(name.lower()) > 1]:
        raise InputError(f"The name {twice[-1]!r} is taken. Give each model a name of its own.")


def _useful_presets(priors: Priors, rows: Rows, link: Link) -> list[Model]:
    chosen: list[Model] = []
    for model in presets(priors, rows, link).values():
        useless = (GROUP in model.factors and rows.group.size == 1) or why_not(model, rows)
        if model.family == Binomial() and not useless and not any(map(model.same_as, chosen)):
            chosen.append(model)
    return chosen


def _named(
    name: str, survey: Survey, priors: Priors, link: Link, unmarked: Sequence[str]
) -> Iterator[Model]:
    """A preset, perhaps with size terms. A name with no suffix takes the `unmarked` families."""
    rows, known = survey.rows, families(priors, survey.rows)
    bases = presets(priors, rows, link)
    marked = [f.name for f in known.values() if f.suffix and name.endswith(f.suffix)]
    structure = name.removesuffix(known[marked[0]].suffix) if marked else name
    base = bases.get(structure.removesuffix(SIZE))
    if base is None or base.family != Binomial():
        note = " Every --formula is fitted without being named here." if survey.structures else ""
        raise InputError(f"There is no model {name!r}. Choose from {', '.join(bases)}.{note}")
    if survey.structures and survey.options.group is None and GROUP in base.factors:
        raise InputError(f"{name} needs groups, and a formula has no default. Give `--group COL`.")
    base = with_size_terms(base, priors, rows) if structure.endswith(SIZE) else base
    return (replace(base, family=known[family]) for family in marked or unmarked)
