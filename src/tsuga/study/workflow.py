"""`run`: the main job."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Unpack

from tsuga.data.read import with_options
from tsuga.data.survey import Survey
from tsuga.errors import InputError
from tsuga.fit.jobs import running
from tsuga.record.request import Request, RunOptions, require_predictors_used
from tsuga.study.stages import analyse
from tsuga.study.study import Study


def run(
    survey: Survey,
    *,
    formula: str | Sequence[str] | Mapping[str, str] | None = None,
    unit: str | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> Study:
    """Fit the models to a survey, compare them, stack them and check the result.

    Parameters
    ----------
    survey : Survey
        From `read_survey`.
    formula : str, list or dict, optional
        Models in lme4's notation, as ``"NAME=RHS"`` or ``{name: rhs}``, in place of any that the
        survey was read with. They may use any column of its table, which is not read again.
    unit : str, optional
        The column whose levels are held out whole, or "row", in place of the survey's.
    models : str or list of str, optional
        The presets to fit. By default none if there is a formula, and otherwise every distinct one
        that the survey can identify.
    family : {"binomial", "beta-binomial", "disturbance"} or a list of them, optional
        By default the first two.
    link : {"logit", "cloglog"}
        "cloglog" models the log of the hazard, so that effects are hazard ratios.
    priors : str, path or dict, optional
        "lecture", a TOML file, or a mapping such as ``{"slope": "normal(0, 0.5)"}``.
    level : float
        The probability of every interval. By default 0.9.
    label : dict, optional
        Words for columns in figures, tables and sentences, as ``{"dbh": "Diameter (mm)"}``.
    seed, chains, draws : int
        By default 1, 4 and 1,000 kept draws per chain.
    repair : bool
        False leaves rows with a high Pareto k as plain PSIS scores them.
    extend : bool
        False fits no further model when a check fails, as do `models` and `family`.
    exact : bool
        True samples on the survey's own rows, and never on a few weighted ones.
    pointwise : {"numpy", "stan"}
        "stan" scores the rows by the arrays that Stan emits.
    stan : dict, optional
        Your own Stan programs, as ``{name: file}``.
    jobs : int, optional
        The cores to use, or the jobs that `executor` runs at once. By default, all cores.
    executor : concurrent.futures.Executor, optional
        Where to run. Neither this nor `jobs` changes the result.
    progress : bool
        Whether to show each stage on standard error.

    Returns
    -------
    Study

    Examples
    --------
    >>> study = tsuga.run(survey, models=["pooled", "pooled_bb"], progress=False)
    >>> list(study.comparison["model"])
    ['pooled_bb', 'pooled']
    """
    if not isinstance(survey, Survey):
        raise InputError(
            "`run` takes a Survey. Make one with tsuga.read_survey(file_or_dataframe)."
        )
    if changes := {k: v for k, v in (("formula", formula), ("unit", unit)) if v is not None}:
        survey = with_options(survey, **changes)
    if formula is None:
        require_predictors_used(survey, options)
    request = Request.of(survey, **options)
    with running(jobs=jobs, executor=executor, progress=progress) as runner:
        return Study(analyse(runner, survey, request))
