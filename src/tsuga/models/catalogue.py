"""The models that a run can fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum

from tsuga.data.rows import Rows
from tsuga.errors import InputError


class Pooling(Enum):
    """How a coefficient differs between groups."""

    COMPLETE = "one for all groups"
    NONE = "one a group, independent"
    PARTIAL = "one a group, around a shared mean"


@dataclass(frozen=True)
class Model:
    """A built-in model, or a user's own Stan program when `source` holds its code."""

    name: str
    program: str
    intercepts: Pooling = Pooling.COMPLETE
    slopes: Pooling = Pooling.COMPLETE
    overdispersed: bool = False
    source: str | None = None

    @property
    def built_in(self) -> bool:
        return self.source is None

    @property
    def predicts_unseen_groups(self) -> bool:
        return self.built_in and self.intercepts is not Pooling.NONE

    @property
    def family(self) -> str:
        if not self.built_in:
            return "own"
        return "beta-binomial" if self.overdispersed else "binomial"


BINOMIAL = (
    Model("pooled", "pooled"),
    Model("unpooled", "unpooled", Pooling.NONE),
    Model("hierarchical_intercept", "hierarchical_intercept", Pooling.PARTIAL),
    Model("hierarchical", "hierarchical", Pooling.PARTIAL, Pooling.PARTIAL),
)
TWINS = tuple(replace(model, name=f"{model.name}_bb", overdispersed=True) for model in BINOMIAL)
MODELS = {model.name: model for model in BINOMIAL + TWINS}


def split_names(names: str | Sequence[str]) -> list[str]:
    """Model names from a list, or from one text with commas, each once."""
    listed = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for name in listed))


def choose_models(names: str | Sequence[str] | None, rows: Rows) -> tuple[Model, ...]:
    """The named models, or by default every one that the rows can identify."""
    single_trees = rows.trials.max() == 1
    if names is None:
        models = BINOMIAL if single_trees else BINOMIAL + TWINS
        return tuple(m for m in models if rows.n_groups > 1 or m.intercepts is Pooling.COMPLETE)
    wanted = split_names(names)
    for name in wanted:
        if name not in MODELS:
            raise InputError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.")
        if single_trees and MODELS[name].overdispersed:
            raise InputError(
                f"{name} cannot be fitted: every row is one tree, so the data say nothing of the "
                "correlation within a row. Use a binomial model, with --plot for shared plots."
            )
    return tuple(MODELS[name] for name in wanted)


def require_built_in(models: Sequence[Model], action: str) -> None:
    """Refuse, by name, what a user's own program cannot do."""
    if own := [model.name for model in models if not model.built_in]:
        raise InputError(
            f"Cannot {action} with {', '.join(own)}: tsuga knows your own Stan program only by "
            "what it emits at the observed rows. Choose built-in models with --models."
        )
