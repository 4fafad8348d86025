"""Everything that a run found, and where it came from."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Self

import tsuga
from tsuga.data import Survey
from tsuga.engine.fit import Fit
from tsuga.report.context import Context, Tables
from tsuga.stats.psis import k_threshold
from tsuga.study.request import Request

_LIBRARIES = ("cmdstanpy", "numpy", "scipy", "pandas", "arviz-stats", "formulaic")


@dataclass(frozen=True)
class Provenance:
    run_id: str
    versions: Mapping[str, str]
    timings: Mapping[str, float]  # seconds

    @classmethod
    def now(cls, request: Request, survey: Survey, timings: Mapping[str, float], stan: str) -> Self:
        versions = {"tsuga": tsuga.__version__, "python": platform.python_version(), "stan": stan}
        versions |= {name: version(name) for name in _LIBRARIES}
        return cls(request.identity(survey, tsuga.__version__), versions, timings)


@dataclass(frozen=True)
class Record:
    survey: Survey
    request: Request
    fits: Mapping[str, Fit]
    tables: Tables
    provenance: Provenance

    @property
    def context(self) -> Context:
        survey, sampler = self.survey, self.request.sampler
        return Context(
            source=survey.source,
            species=survey.options.species,
            simulated=survey.simulated,
            account=survey.describe(),
            group=survey.options.group,
            plot=survey.options.plot,
            trials=survey.options.trials,
            annual=survey.rows.years is not None,
            single_trees=bool(survey.rows.trials.max() == 1),
            models=tuple(self.fits),
            priors=self.request.priors.as_text(),
            seed=sampler.seed,
            chains=sampler.chains,
            draws=sampler.draws,
            k_threshold=k_threshold(sampler.chains * sampler.draws),
            versions=self.provenance.versions,
        )
