from dataclasses import replace
from itertools import product

import pytest

from tsuga.check.recovery import Recovery
from tsuga.compare.cross_validation import CrossValidation
from tsuga.compare.evidence import Evidence


@pytest.fixture(scope="session")
def extended(study):
    """The study's record, with made-up results of the analyses that would refit."""
    lines = study.record.findings.comparison
    cv = [
        CrossValidation(
            scheme,
            c.model,
            c.elpd_loo,
            c.se_elpd_loo,
            c.weight_stacking,
            c.elpd_diff,
            c.se_diff,
            "",
        )
        for scheme, c in product(["kfold", "group"], lines)
        if scheme == "kfold" or not c.model.startswith("unpooled")
    ]
    evidence = [
        Evidence(c.model, *[c.elpd_loo, 0.01, c.elpd_diff, c.weight_akaike] * 3, "") for c in lines
    ]
    names = product(["dic", "waic", "loo", "bayes_factor"], study.fits, study.fits)
    recovery = [Recovery(*name, 0.125, 0.07, 0, 24, 2.0) for name in names]
    return study.record.with_findings(cv=cv, evidence=evidence, recovery=recovery)


@pytest.fixture(scope="session")
def changed():
    """A record in which some fields of one kind of result differ, for one model or for all."""

    def change(record, kind, model=None, **fields):
        results = getattr(record.findings, kind)
        new = [replace(r, **fields) if model in (None, r.model) else r for r in results]
        return record.with_findings(**{kind: tuple(new)})

    return change
