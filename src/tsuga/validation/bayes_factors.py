"""Bayes factors between the models, and how they move with the priors' scales."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import softmax

from tsuga.engine.fit import Fit
from tsuga.engine.pool import Pool
from tsuga.engine.sampling import fit_model, prepare
from tsuga.engine.settings import Sampler
from tsuga.stats.bridge import Bridge
from tsuga.validation.evidence import marginal_likelihood

_SCALES = {"": 1.0, "_half": 0.5, "_double": 2.0}  # a column's suffix, and the priors' factor
_LARGE_ERROR = 0.3


def bayes_factors(pool: Pool, fits: Sequence[Fit], sampler: Sampler) -> pd.DataFrame:
    """One line a model, the best first. Every Bayes factor is against that first model."""
    prepare(pool, [fit.model for fit in fits])
    pool.expect(len(fits) * (len(_SCALES) - 1))

    def one(task: tuple[Fit, float]) -> tuple[Bridge, list[str]]:
        fit, factor = task
        if factor != 1:
            fit = fit_model(pool, fit.model, fit.priors.widened(factor), fit.rows, sampler)
        result = pool.call(marginal_likelihood, fit, sampler.seed)
        rough = [] if result.error <= _LARGE_ERROR else [f"bridge error {result.error:.2f}"]
        return result, [f"{problem} (priors x {factor:g})" for problem in fit.problems + rough]

    results = pool.each(one, product(fits, _SCALES.values()))
    table = pd.DataFrame({"model": [fit.model.name for fit in fits]})
    for k, suffix in enumerate(_SCALES):
        bridges = [result for result, _ in results[k :: len(_SCALES)]]
        log_evidence = np.array([result.log_constant for result in bridges])
        table[f"log_evidence{suffix}"] = log_evidence
        table[f"error{suffix}"] = [result.error for result in bridges]
        best = table["log_evidence"].argmax()
        table[f"log_bayes_factor{suffix}"] = log_evidence - log_evidence[best]
        table[f"probability{suffix}"] = softmax(log_evidence)
    table["warning"] = [
        "; ".join(text for _, texts in results[start : start + len(_SCALES)] for text in texts)
        for start in range(0, len(results), len(_SCALES))
    ]
    return table.sort_values("log_evidence", ascending=False, kind="stable", ignore_index=True)
