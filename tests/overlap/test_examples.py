"""The examples in the docstrings run as a reader would type them."""

import doctest
import inspect

import pytest

import tsuga
from tsuga import overlap
from tsuga.study.experiments import run_experiment

PUBLIC = [getattr(overlap, name) for name in overlap.__all__]
PUBLIC += [run_experiment, tsuga.entropy, tsuga.kl_divergence, tsuga.deviance]
DOCUMENTED = [item for item in PUBLIC if inspect.isfunction(item) or ">>>" in item.__doc__]


@pytest.mark.parametrize("item", DOCUMENTED, ids=lambda item: f"{item.__module__}.{item.__name__}")
def test_the_example_gives_what_it_shows(item):
    example = doctest.DocTestParser().get_doctest(item.__doc__, {}, item.__name__, None, None)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted
    assert not result.failed
