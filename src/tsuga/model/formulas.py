"""A formula's columns and factors as a model's terms, each with its prior."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from tsuga.data.structures import Effects, Structure
from tsuga.data.survey import Survey
from tsuga.errors import InputError
from tsuga.model.formula_terms import Correlated, Smooth
from tsuga.model.priors import Prior, Priors
from tsuga.model.terms import Fixed, Term, Varying
from tsuga.wording import identifier, listing, nearest

Default = TypeVar("Default", Prior, None)


def formula_terms(survey: Survey, priors: Priors) -> dict[str, tuple[Term, ...]]:
    """By the formulas' names. A prior for a term that none of them has is an error."""
    builder = _Builder(survey, priors)
    found = {structure.name: builder.terms(structure) for structure in survey.structures}
    for name, _ in priors.terms:
        if builder.key(name) not in map(builder.key, builder.offered):
            known = list(dict.fromkeys(n for n in builder.offered if "_per_unit" not in n))
            raise InputError(
                f"There is a prior for {name}, which no --formula has.{nearest(name, known)} "
                f"They have: {listing(known, 30) or 'nothing'}."
            )
    return found


class _Builder:
    def __init__(self, survey: Survey, priors: Priors) -> None:
        self.survey, self.priors = survey, priors
        names = {*survey.variables, *(f.title for f in survey.rows.factors.values())}
        self.any_case = len({name.casefold() for name in names}) == len(names)
        self.own = {self.key(name): prior for name, prior in priors.terms}
        self.offered: list[str] = []  # every name under which a prior was looked for
        self.taken: list[str] = []

    def key(self, name: str) -> str:
        """Letter case matters only where it tells two columns apart, such as n and N."""
        bare = "".join(name.replace("`", "").split())
        return bare.casefold() if self.any_case else bare

    def terms(self, structure: Structure) -> tuple[Term, ...]:
        """In an order that does not depend on how the formula was written."""
        self.taken = ["a", "b"]
        terms: list[Term] = [Fixed("a", None, None, self.priors.intercept)]
        terms += self._slopes(sorted(structure.slopes))
        for label, columns in sorted(structure.smooths):
            scale = self._prior(self.priors.smooth, f"sd[{label}]")
            terms.append(Smooth(self._name(label), columns, None, scale, label=label))
        for effects in sorted(structure.effects, key=lambda each: (each.factor, each.columns)):
            terms += self._varying(effects)
        return tuple(terms)

    def _slopes(self, columns: list[int]) -> Iterator[Term]:
        by_prior: dict[Prior, list[int]] = {self.priors.slope: []}
        for k in columns:
            column = self.survey.terms[k]
            whole = "".join(part.partition("[")[0] for part in column.name.split("]"))
            prior = self._prior(self.priors.slope, f"b[{whole}]", f"b[{column.name}]")
            if per_unit := self._prior(None, f"b_per_unit[{whole}]", f"b_per_unit[{column.name}]"):
                scaled = (float(f"{column.sd * arg:.6g}") for arg in per_unit.args)
                prior = replace(per_unit, args=tuple(scaled))
            by_prior.setdefault(prior, []).append(k)
        for prior, own in by_prior.items():
            if own and prior == self.priors.slope:
                yield Fixed("b", tuple(own), None, prior)
            elif own:
                name = self._name(f"b_{self.survey.terms[own[0]].name}")
                yield Fixed(name, tuple(own), None, prior, label="b")

    def _varying(self, effects: Effects) -> list[Term]:
        title, members = self.survey.rows.title(effects.factor), []
        for k in (None, *effects.columns) if effects.intercept else effects.columns:
            column = "1" if k is None else self.survey.terms[k].name
            label, columns = f"{column}|{title}", None if k is None else (k,)
            name = self._name(f"u_{title}" if k is None else f"u_{column}_{title}")
            scale = self._prior(self.priors.scale, f"sd[{label}]")
            members.append(Varying(name, columns, effects.factor, scale, label=label))
        if not effects.correlated:
            return list(members)
        prior = self._prior(self.priors.correlation, f"cor[{title}]")
        return [Correlated(self._name(f"cor_{title}"), None, effects.factor, tuple(members), prior)]

    def _prior(self, default: Default, *names: str) -> Prior | Default:
        """That of the last of `names` that the user gave one."""
        self.offered += names
        keys = map(self.key, reversed(names))
        return next((self.own[key] for key in keys if key in self.own), default)

    def _name(self, text: str) -> str:
        name = identifier(text, self.taken)
        self.taken += [name, f"{name}_sig"]
        return name
