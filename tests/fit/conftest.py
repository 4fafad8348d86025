import pytest

from tsuga.fit import sampling


@pytest.fixture
def first_attempts_diverge(monkeypatch):
    """Every third transition of a first attempt is marked divergent. Gives the chains' outputs."""
    outputs, run_chain = [], sampling.run_chain

    def marked(chain, owner):
        outputs.append(output := run_chain(chain, owner))
        if chain.adapt_delta == sampling.TUNINGS[0].adapt_delta:
            output["diverging"][::3] = 1
        return output

    monkeypatch.setattr(sampling, "run_chain", marked)
    return outputs
