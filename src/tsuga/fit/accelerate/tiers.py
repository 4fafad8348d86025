"""A model's coefficients as one vector, and their normal posterior in a form cheap to sample.

Shared coefficients and small factors come first, and keep a full matrix of information. Each
other block is a tier: given all that comes before it, its coefficients are taken as independent.
For one factor that is exact. stan/general.stan builds its coefficients in the same way.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from tsuga.arrays import Bools, Floats, Ints
from tsuga.model import correlation
from tsuga.model.terms import Block

_MOST_DENSE = 40  # coefficients of factors; Stan factorises their matrix at every gradient
_MOST_EXACT = 100_000  # entries of a tier's matrices
_DRAWS = 100


class Pair(NamedTuple):
    """Two pooled blocks, by their numbers, and the shape of their partial correlation's prior."""

    leader: int
    follower: int
    shape: float


@dataclass(frozen=True, eq=False)
class Layout:
    blocks: tuple[Block, ...]  # in the model's order
    spans: tuple[slice, ...]  # each block's place in the vector
    dense: int  # the coefficients before the first tier

    @classmethod
    def of(cls, blocks: list[Block]) -> Self:
        sizes = np.array([block.size for block in blocks])
        # A tier is taken as diagonal, which needs one coefficient per row.
        always_dense = np.array([b.size == 1 or b.values.shape[1] > 1 for b in blocks])
        order = np.lexsort([sizes, ~always_dense])
        ends = np.cumsum(sizes[order])
        spans = [
            slice(int(end - size), int(end)) for end, size in zip(ends, sizes[order], strict=True)
        ]
        dense = ends[ends <= _MOST_DENSE + sizes[always_dense].sum()].max(initial=0)
        return cls(tuple(blocks), tuple(spans[k] for k in np.argsort(order)), int(dense))

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks)

    @property
    def tiers(self) -> list[slice]:
        return sorted((s for s in self.spans if s.start >= self.dense), key=lambda s: s.start)

    @property
    def pooled(self) -> list[tuple[Block, slice]]:
        return [(b, span) for b, span in zip(self.blocks, self.spans, strict=True) if b.pooled]

    @cached_property
    def in_pooled_tier(self) -> Bools:
        marked = np.zeros(self.size, dtype=bool)
        for _, span in self.pooled:
            marked[span] = span.start >= self.dense
        return marked

    @cached_property
    def pairs(self) -> list[Pair]:
        """In the order of the model's correlations."""
        blocks = [block for block, _ in self.pooled]
        pairs: list[Pair] = []
        for last, block in enumerate(blocks):
            if block.correlation and not any(b.leaders for b in blocks[last + 1 : last + 2]):
                start, size = last - block.leaders, block.leaders * (block.leaders + 1) // 2
                first, second, _ = correlation.pairs(size)
                shapes = correlation.shapes(size, block.correlation.args[0])
                pairs += map(Pair, (start + first).tolist(), (start + second).tolist(), shapes)
        return pairs

    @cached_property
    def entries(self) -> tuple[Floats, Ints]:
        """Each row's values, and the places of the coefficients that they multiply."""
        placed = sorted(zip(self.blocks, self.spans, strict=True), key=lambda pair: pair[1].start)
        values = np.column_stack([block.values for block, _ in placed])
        return values, np.column_stack([block.level + span.start for block, span in placed])

    @cached_property
    def design(self) -> sparse.csr_array:
        """(rows, coefficients): times the vector, it gives the linear predictor."""
        values, places = self.entries
        starts = np.arange(len(values) + 1) * values.shape[1]
        return sparse.csr_array((values.ravel(), places.ravel(), starts), (len(values), self.size))

    def prior(self, scales: Floats) -> tuple[Floats, Floats]:
        """Each coefficient's prior mean and precision, given the pooled blocks' scales."""
        mean, sd, scale = np.zeros(self.size), np.zeros(self.size), iter(scales)
        for block, span in zip(self.blocks, self.spans, strict=True):
            mean[span], sd[span] = (0, next(scale)) if block.pooled else block.prior.args
        return mean, sd**-2.0

    def information(self, weight: Floats) -> sparse.csr_array:
        """Of the coefficients, from that of each row's linear predictor."""
        return sparse.csr_array(self.design.T @ (sparse.diags_array(weight) @ self.design))


@dataclass(frozen=True, eq=False)
class Tiers:
    """The information left for each part of a layout once the later tiers are integrated out."""

    layout: Layout
    precision: Floats  # of the prior
    dense_info: Floats
    info: Floats  # per coefficient, given those before its tier
    couplings: tuple[sparse.csr_array, ...]  # of each tier with the coefficients before it

    @classmethod
    def of(cls, layout: Layout, information: sparse.csr_array, precision: Floats) -> Self:
        info, couplings = np.zeros(layout.size), []
        for tier in reversed(layout.tiers):
            before = slice(tier.start)
            own, coupling = information[tier, tier], information[tier, before]
            info[tier] = own.diagonal().clip(0)
            diagonal = info[tier] + precision[tier]
            whole = own + sparse.diags_array(diagonal - own.diagonal())
            slopes = sparse.csr_array(sparse.diags_array(1 / diagonal) @ coupling)
            # Crossed factors tie a tier's levels together. If it is small, it can follow exactly.
            if whole.count_nonzero() > len(diagonal) and len(diagonal) * tier.stop <= _MOST_EXACT:
                slopes = sparse.csr_array(np.linalg.solve(whole.toarray(), coupling.toarray()))
            # With exact slopes this is the Schur complement, and with others it stays positive.
            information = sparse.csr_array(
                information[before, before]
                + slopes.T @ (whole @ slopes - coupling)
                - coupling.T @ slopes
            )
            couplings.append(sparse.csr_array(sparse.diags_array(diagonal) @ slopes))
        dense = information.toarray()
        return cls(layout, precision, (dense + dense.T) / 2, info, tuple(reversed(couplings)))

    @property
    def dense_precision(self) -> Floats:
        return np.asarray(self.dense_info + np.diag(self.precision[: self.layout.dense]))

    def variances(self) -> Floats:
        """Of each coefficient. What a tier inherits from those before it is found by simulation."""
        variances, dense = 1 / (self.info + self.precision), self.layout.dense
        if self.couplings:
            z = np.random.default_rng(0).normal(size=(self.layout.size, _DRAWS))
            variances += np.mean(
                (self.deviations(z) - np.sqrt(variances)[:, None] * z) ** 2, axis=1
            )
        variances[:dense] = np.diag(np.linalg.inv(self.dense_precision))
        return variances

    def deviations(self, z: Floats) -> Floats:
        """Draws around the mode, from standard normals of shape (coefficients, draws)."""
        result, dense = np.zeros_like(z), self.layout.dense
        root = np.linalg.cholesky(self.dense_precision)
        result[:dense] = solve_triangular(root.T, z[:dense])
        for tier, coupling in zip(self.layout.tiers, self.couplings, strict=True):
            sd = (self.info[tier] + self.precision[tier])[:, None] ** -0.5
            result[tier] = sd * (z[tier] - sd * (coupling @ result[: tier.start]))
        return result

    def pull(self, mode: Floats) -> Floats:
        """The linear term that puts the centre of this normal at `mode`."""
        pull, dense = (self.info + self.precision) * mode, self.layout.dense
        pull[:dense] = self.dense_precision @ mode[:dense]
        for tier, coupling in zip(self.layout.tiers, self.couplings, strict=True):
            pull[tier] += coupling @ mode[: tier.start]
        return pull
