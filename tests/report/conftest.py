from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy.special import expit

import tsuga
from tsuga.check.recovery import Recovery
from tsuga.compare.cross_validation import CrossValidation
from tsuga.compare.evidence import Evidence
from tsuga.theme import render


@pytest.fixture(scope="session")
def drawn():
    """A figure's text, having checked that it is legible, whole and apart, with no empty panel."""

    def read(plot, width=None):
        figure = render(plot)
        figure.draw_without_rendering()
        if width:
            assert figure.get_figwidth() * 25.4 == pytest.approx(width)
            assert figure.get_figheight() * 25.4 < 245
        shown = [t for t in figure.findobj(Text) if t.get_visible() and t.get_text().strip()]
        for item in shown:
            box = item.get_window_extent()
            assert item.get_fontsize() >= 6, item
            assert figure.bbox.padded(1).contains(*box.min), item
            assert figure.bbox.padded(1).contains(*box.max), item
        for panel in figure.axes:
            assert panel.has_data()
            for labels in panel.get_xticklabels(), panel.get_yticklabels():
                for one, other in combinations(labels, 2):
                    box = one.get_window_extent().padded(-1)
                    assert not box.overlaps(other.get_window_extent()), (one, other)
        return " | ".join(" ".join(item.get_text().split()) for item in shown)

    return read


@pytest.fixture(scope="session")
def stands():
    """Mortality rises to the east, and rain's slope differs by site. The wet plots are on peat."""
    rng, size = np.random.default_rng(4), 360
    site, rain = np.arange(size) % 6, rng.normal(1000, 200, size)
    x, y, years = rng.uniform(0, 400, size), rng.uniform(0, 300, size), rng.choice([2, 5], size)
    peat = rain + rng.normal(0, 100, size) > 1000
    slope = np.linspace(-0.8, 0.4, 6)[site]
    rate = expit(-3.5 + slope * (rain - 1000) / 200 + peat + (x - 200) / 250)
    table = {"n": 20, "died": rng.binomial(20, 1 - (1 - rate) ** years), "years": years}
    table |= {"rain": rain, "soil": np.where(peat, "peat", "clay"), "x": x, "y": y}
    return pd.DataFrame(table | {"site": [f"S{k}" for k in site]})


@pytest.fixture(scope="session")
def spatial(stands):
    """One formula, with intervals, labels and a level that is not the default."""
    formula = "m=rain + soil + s(x, y, k=8) + (1 + rain | site)"
    options = {"interval": "years", "interval_unit": "years", "unit": "row"}
    label = {"rain": "Rainfall (mm)", "site": "Study site", "x": "Easting (m)", "soil": "Soil type"}
    survey = tsuga.read_survey(stands, formula=formula, **options)
    settings = {"family": "binomial", "draws": 300, "repair": False, "extend": False}
    return tsuga.run(survey, level=0.8, label=label, progress=False, **settings)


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
