"""One factor of a term, such as `log(v0)` or `bs(v1, df=4)`, with what it learnt from the survey.

What is learnt is plain numbers, so a row's value never depends on the rows beside it. The code is
walked and never executed.
"""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tsuga import limits
from tsuga.arrays import Floats
from tsuga.data import thin_plate

ALIAS = re.compile(r"\bv(\d+)\b")
OPERATORS = {
    ast.Add: ("+", np.add),
    ast.Sub: ("-", np.subtract),
    ast.Mult: ("*", np.multiply),
    ast.Div: ("/", np.divide),
    ast.Pow: ("**", np.power),
}
_PLAIN = {name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt")}
_PLAIN |= {"abs": np.abs, "I": np.asarray}
_CENTRING = ("scale", "center")
FUNCTIONS = (*_PLAIN, *_CENTRING)
# Each curve's settings, in positional order.
CURVES = {"bs": ("df", "knots", "degree"), "cr": ("df", "knots"), "poly": ("degree",)}

Settings: TypeAlias = dict[str, Any]
PlaceKnots: TypeAlias = Callable[[str, Floats, Settings], Floats]


@dataclass(frozen=True)
class Transform:
    """Called on `values` (rows, variables), it gives one column or several."""

    code: str
    levels: int = 0  # of a category, which gives one indicator per level
    centres: tuple[tuple[float, float], ...] = ()  # (mean, divisor) of each of `centring_calls`
    knots: tuple[float, ...] = ()  # of a spline, with both ends
    # The means of cr's basis; poly's shifts, then its norms; a smooth's weights.
    constants: tuple[float, ...] = ()

    def __call__(self, values: Floats) -> Floats:
        root = _tree(self.code)
        curve, settings, argument = _unwrap(root)
        centres = dict(zip(centring_calls(root), self.centres, strict=True))
        with np.errstate(all="ignore"):
            if self.is_smooth:
                points = _points(root, values, centres)
                radial = thin_plate.features(points, np.reshape(self.knots, (-1, points.shape[1])))
                return np.asarray(radial @ np.reshape(self.constants, (radial.shape[1], -1)))
            x = _number(argument, values, centres)
            if self.levels:
                return np.asarray(x[:, None] == np.arange(self.levels), dtype=float)
            if curve is None:
                return x[:, None]
            defined = np.isfinite(x)
            basis = self._basis(curve, np.where(defined, x, 0), settings)
        return np.where(defined[:, None], basis, np.nan)

    @property
    def is_smooth(self) -> bool:
        return self.code.startswith("s(")

    @property
    def is_basis(self) -> bool:
        """Whether it gives the numbered columns of a curve."""
        return self.is_smooth or self.code.partition("(")[0] in CURVES

    @property
    def variables(self) -> list[int]:
        return [int(index) for index in ALIAS.findall(self.code)]

    @property
    def logged(self) -> set[int]:
        """The variables that are inside a logarithm."""
        logs = _calls(_tree(self.code), ("log", "log2", "log10", "log1p"))
        return {int(index) for call in logs for index in ALIAS.findall(ast.unparse(call))}

    def _basis(self, curve: str, x: Floats, settings: Settings) -> Floats:
        if curve == "poly":
            return _polynomials(x, settings.get("degree", 1), self.constants)[0]
        if curve == "cr":  # the constraint leaves the intercept to the model
            return _spline(curve, x, self.knots, constraints=np.array([self.constants]))
        return _spline(curve, x, self.knots, degree=settings.get("degree", 3), extrapolation="clip")


def place_knots(curve: str, x: Floats, settings: Settings) -> Floats:
    """A curve's inner knots: sorted, distinct, and inside the range of `x`."""
    distinct = np.unique(x)
    if curve == "poly":
        if settings.get("degree", 1) >= len(distinct):
            raise ValueError(f"there are only {len(distinct)} distinct values. Lower the degree")
        return np.zeros(0)
    if curve == "cr" and not settings.get("knots") and settings.get("df", 0) < 2:
        raise ValueError("it needs knots, or df of 2 or more")
    without_knots = settings.get("degree", 3) if curve == "bs" else 1
    if "knots" in settings or "df" not in settings:
        knots = np.unique(np.array(settings.get("knots", []), dtype=float))
        if settings.get("df") not in (None, len(knots) + without_knots):
            raise ValueError("df and knots disagree. Give one of them")
        if np.any((knots <= x.min()) | (knots >= x.max())):
            raise ValueError(f"the knots must lie between {x.min():.6g} and {x.max():.6g}")
        return knots
    if settings["df"] < without_knots:
        raise ValueError(f"df must be at least the degree, which is {without_knots}")
    size = settings["df"] - without_knots + 2
    knots = np.quantile(x, np.linspace(0, 1, size))
    if curve == "cr" or np.any(np.diff(knots) == 0):  # tied values would put knots on each other
        knots = np.percentile(distinct, np.linspace(0, 100, size))
    return knots[1:-1]


def learn_transform(code: str, values: Floats, place: PlaceKnots = place_knots) -> Transform:
    """Learn a numeric factor's centres and knots. A ValueError says why a curve is impossible."""
    root = _tree(code)
    curve, settings, argument = _unwrap(root)
    learnt: dict[ast.Call, tuple[float, float]] = {}
    with np.errstate(all="ignore"):
        if Transform(code).is_smooth:
            return _learn_smooth(code, values)
        x = _number(argument, values, learnt)
        centres = tuple(learnt[call] for call in centring_calls(root))
        if curve is None:
            return Transform(code, centres=centres)
        x = x[np.isfinite(x)]
        if not len(x) or x.min() == x.max():
            raise ValueError("what is inside it is constant or undefined")
        knots = tuple(np.r_[x.min(), place(curve, x, settings), x.max()].tolist())
        if curve == "poly":
            return Transform(code, 0, centres, (), _polynomials(x, settings.get("degree", 1))[1])
        means = _spline(curve, x, knots).mean(axis=0).tolist() if curve == "cr" else []
    return Transform(code, 0, centres, knots, tuple(means))


def _learn_smooth(code: str, values: Floats) -> Transform:
    root = _tree(code)
    learnt: dict[ast.Call, tuple[float, float]] = {}
    points = _points(root, values, learnt)
    given = re.search(r"k=(\d+)", code)
    k = int(given[1]) if given else thin_plate.KNOTS[points.shape[1]]
    knots, weights = thin_plate.learn(points[np.isfinite(points).all(axis=1)], k)
    centres = tuple(learnt[call] for call in centring_calls(root))
    return Transform(code, 0, centres, *(tuple(a.ravel().tolist()) for a in (knots, weights)))


def _points(root: ast.expr, values: Floats, centres: dict[ast.Call, tuple[float, float]]) -> Floats:
    """The arguments of a smooth, as columns."""
    assert isinstance(root, ast.Call)
    return np.column_stack([_number(argument, values, centres) for argument in root.args])


def curve_settings(call: ast.Call) -> Settings:
    """The settings of a call to a curve, by name. Anything but small numbers is a ValueError."""
    allowed = CURVES[ast.unparse(call.func)]
    given = dict(zip(allowed[: len(call.args) - 1], call.args[1:], strict=True))
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    settings = {name: ast.literal_eval(value) for name, value in given.items()}
    for name, value in settings.items():
        if name == "knots":
            valid = type(value) is list and all(type(knot) in (int, float) for knot in value)
        else:
            valid = type(value) is int and 0 < value <= limits.DESIGN_COLUMNS
        if name not in allowed or not valid:
            raise ValueError(name)
    return settings


def centring_calls(root: ast.expr) -> list[ast.Call]:
    """Each `center` and `scale` in a factor, outermost first and then from left to right."""
    return _calls(root, _CENTRING)


def _calls(root: ast.expr, names: tuple[str, ...]) -> list[ast.Call]:
    return [n for n in ast.walk(root) if isinstance(n, ast.Call) and ast.unparse(n.func) in names]


def _tree(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def _unwrap(root: ast.expr) -> tuple[str | None, Settings, ast.expr]:
    """The curve, if the factor is one, its settings, and the arithmetic inside."""
    match root:
        case ast.Call(ast.Name(curve), [argument, *_]) if curve in CURVES:
            return curve, curve_settings(root), argument
    return None, {}, root


def _number(node: ast.expr, values: Floats, centres: dict[ast.Call, tuple[float, float]]) -> Floats:
    """The value of arithmetic. A centre that is not yet in `centres` is learnt and added."""
    match node:
        case ast.Name(alias) if ALIAS.fullmatch(alias):
            return values[:, int(alias[1:])]
        case ast.Constant(int() | float() as value):
            return np.array(float(value))
        case ast.UnaryOp(ast.USub(), operand):
            return -_number(operand, values, centres)
        case ast.BinOp(a, op, b) if type(op) in OPERATORS:
            operands = _number(a, values, centres), _number(b, values, centres)
            return np.asarray(OPERATORS[type(op)][1](*operands))
        case ast.Call(ast.Name(function), [argument], []) if function in _PLAIN:
            return np.asarray(_PLAIN[function](_number(argument, values, centres)))
        case ast.Call(ast.Name(function), [argument], []) if function in _CENTRING:
            x = _number(argument, values, centres)
            if node not in centres:
                known = x[np.isfinite(x)]
                mean = known.sum() / len(known)
                sd = np.sqrt(np.sum((known - mean) ** 2) / (len(known) - 1))
                centres[node] = float(mean), float(sd) if function == "scale" else 1.0
            return (x - centres[node][0]) / centres[node][1]
    raise ValueError(f"{ast.unparse(node)} is not arithmetic")


def _spline(curve: str, x: Floats, knots: tuple[float, ...], **settings: object) -> Floats:
    from formulaic.transforms import TRANSFORMS  # type: ignore[import-untyped]

    low, *inner, high = knots
    basis = TRANSFORMS[curve](x, knots=inner, lower_bound=low, upper_bound=high, **settings)
    return np.column_stack(list(basis.values()))


def _polynomials(
    x: Floats, degree: int, constants: tuple[float, ...] = ()
) -> tuple[Floats, tuple[float, ...]]:
    """Orthonormal polynomials, as in R, and the constants of their three-term recurrence."""
    shifts, norms = list(constants[:degree]), list(constants[degree:]) or [float(len(x))]
    powers = [np.ones_like(x)]
    for k in range(degree):
        if not constants:
            shifts.append(float(np.sum(x * powers[k] ** 2) / norms[k]))
        before = np.divide(norms[k], norms[k - 1]) * powers[k - 1] if k else 0
        powers.append((x - shifts[k]) * powers[k] - before)
        if not constants:
            norms.append(float(np.sum(powers[-1] ** 2)))
    return np.column_stack(powers[1:]) / np.sqrt(norms[1:]), (*shifts, *norms)
