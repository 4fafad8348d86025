"""A whole run: its survey, request, fits and findings, and where they came from."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any, Self

import numpy as np

from tsuga.arrays import Floats
from tsuga.compare.comparison import stacking
from tsuga.compare.loo import Loo
from tsuga.data.survey import Survey
from tsuga.errors import InputError
from tsuga.fit.posterior import Fit, Posterior
from tsuga.model.choice import Names, split_names
from tsuga.record.findings import Findings
from tsuga.record.request import Request
from tsuga.version import __version__

_LIBRARIES = ("cmdstanpy", "numpy", "scipy", "pandas", "arviz-stats", "formulaic")


@dataclass(frozen=True)
class Provenance:
    run_id: str
    versions: Mapping[str, str]
    timings: Mapping[str, float]  # seconds

    @classmethod
    def now(cls, request: Request, survey: Survey, timings: Mapping[str, float], stan: str) -> Self:
        versions = {"tsuga": __version__, "python": platform.python_version(), "stan": stan}
        versions |= {name: version(name) for name in _LIBRARIES}
        return cls(request.identity(survey), versions, timings)


@dataclass(frozen=True)
class Record:
    survey: Survey
    request: Request
    fits: Mapping[str, Posterior]
    findings: Findings
    provenance: Provenance
    # With their refits, for adding a model. They are not saved.
    loos: Mapping[str, Loo] = field(default_factory=dict)

    @property
    def built_in(self) -> list[Fit]:
        """The fits that are not of a user's own program."""
        return [fit for fit in self.fits.values() if isinstance(fit, Fit)]

    @property
    def ranked(self) -> list[Fit]:
        """The same, the best first."""
        fits = (self.fits[line.model] for line in self.findings.comparison)
        return [fit for fit in fits if isinstance(fit, Fit)]

    @property
    def variables(self) -> list[str]:
        """The predictors that some built-in model uses."""
        columns = [k for fit in self.built_in for k in fit.model.columns]
        used = np.flatnonzero(self.survey.design.uses[columns].any(axis=0))
        return [self.survey.variables[index] for index in used]

    def best_of_each_structure(self) -> list[Fit]:
        """Each structure in the family that predicts best, the best first."""
        found: dict[str, Fit] = {}
        for fit in self.ranked:
            found.setdefault(fit.model.structure, fit)
        return list(found.values())

    def named(self, models: Names) -> list[str]:
        """The names given, each of which must be a model of this run, or else all of them."""
        names = list(self.fits) if models is None else split_names(models)
        if missing := [name for name in names if name not in self.fits]:
            raise InputError(
                f"This run has no model {missing[0]!r}. It has {', '.join(self.fits)}."
            )
        return names

    def chosen(self, models: Names, action: str) -> list[Fit]:
        """The named fits, or all. A user's own program is refused by name."""
        names = self.named(models)
        if own := [name for name in names if not isinstance(self.fits[name], Fit)]:
            raise InputError(
                f"Cannot {action} with {', '.join(own)}: tsuga knows your own Stan program only by "
                "what it emits at the observed rows. Choose built-in models with --models."
            )
        return [fit for fit in self.built_in if fit.name in names]

    def weights(self, fits: Sequence[Posterior]) -> Floats:
        """The stacking weights of some of the fits."""
        return stacking([f.name for f in fits], self.findings.comparison, self.findings.pointwise)

    def with_findings(self, **results: Any) -> Self:
        return replace(self, findings=replace(self.findings, **results))

    def moved_to(self, survey: Survey) -> Self:
        """The same run for the same rows, which now lie on other lines of the file."""
        old, new = self.survey.rows.line, survey.rows.line
        fits = {
            name: replace(f, rows=survey.rows, emitted=f.emitted and replace(f.emitted, lines=new))
            for name, f in self.fits.items()
        }
        moved = {
            name: tuple(
                replace(result, line=new[np.searchsorted(old, result.line)])
                for result in getattr(self.findings, name)
            )
            for name in ("pointwise", "predictions", "residuals")
        }
        return replace(self, survey=survey, fits=fits, loos={}).with_findings(**moved)
