"""Models and results as JSON, with their arrays apart. Only the listed classes can be rebuilt."""

import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from tsuga.cmdstan.program import Program
from tsuga.data.titles import Labels
from tsuga.fit.diagnostics import Convergence
from tsuga.fit.posterior import History
from tsuga.fit.problem import OwnProgram, Sampler
from tsuga.model.families import Family
from tsuga.model.links import Link
from tsuga.model.model import Model
from tsuga.model.priors import Prior, Priors
from tsuga.model.sizes import Sizes
from tsuga.model.terms import Term
from tsuga.record.findings import KINDS, Findings
from tsuga.record.record import Provenance
from tsuga.record.request import Request

# Their names and fields are part of the saved format.
_CLASSES: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        *(Request, Labels, Sampler, Model, Prior, Priors, Sizes, OwnProgram, Program),
        *(Findings, Provenance, Convergence, History, *KINDS.values()),
        *(kind for base in (Family, Link, Term) for kind in base.__subclasses__()),
    )
}


def encode(value: object) -> tuple[str, dict[str, np.ndarray]]:
    arrays: dict[str, np.ndarray] = {}

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            arrays[key := f"array{len(arrays)}"] = item
            return {"$array": key}
        if isinstance(item, np.generic):
            return item.item()
        return {"$type": type(item).__name__} | {
            f.name: getattr(item, f.name) for f in fields(item)
        }

    return json.dumps(value, default=plain, indent=1, ensure_ascii=False), arrays


def decode(text: str, arrays: Mapping[str, np.ndarray]) -> Any:
    def rebuild(item: dict[str, Any]) -> Any:
        if "$array" in item:
            return arrays[item["$array"]]
        if "$type" not in item:
            return item
        kind = _CLASSES[item.pop("$type")]
        return kind(**{name: _tuples(value) for name, value in item.items()})

    return json.loads(text, object_hook=rebuild)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
