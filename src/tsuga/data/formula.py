"""Predictor terms, checked and rewritten for formulaic.

formulaic evaluates Python, and terms come back from saved runs that others may have sent. So a
term is rebuilt from its syntax tree out of listed parts only, and column names, which can be
any text, are replaced by v0, v1 and so on.
"""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tsuga import limits
from tsuga.errors import InputError

FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "I", "scale", "center")
# Each curve's settings in positional order, and those that tsuga fixes: a B-spline stays level
# beyond the data, and a natural spline leaves the intercept to the model.
CURVES = {"bs": ("df", "knots", "degree"), "cr": ("df", "knots"), "poly": ("degree",)}
FIXED = {"bs": ", extrapolation='clip'", "cr": ", constraints='center'", "poly": ""}
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_JOINS = {ast.Add: "+", ast.Mult: "*", ast.MatMult: ":"}
_NAME = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*[(=])")
ALIAS = re.compile(r"\bv(\d+)\b")


@dataclass(frozen=True)
class Formula:
    terms: tuple[str, ...]  # as typed, with the file's spelling of each column
    variables: tuple[str, ...]
    code: tuple[str, ...]  # the terms for formulaic
    categorical: frozenset[str]  # variables inside C()
    numeric: frozenset[str]  # variables inside arithmetic or a function

    def width(self, levels: Mapping[str, int]) -> int:
        """At least as many columns as the design will have, found without building it."""
        sizes = {f"v{index}": levels.get(name, 1) for index, name in enumerate(self.variables)}
        return sum(_width(_tree(code), sizes) for code in self.code)


def names_in(term: str) -> list[str]:
    return [quoted or bare for quoted, bare in _NAME.findall(term)]


def parse_formula(
    terms: Sequence[str], find: Callable[[str], str | None], require: Callable[[str], str]
) -> Formula:
    """`find` and `require` give a column's own name; `require` raises if there is none."""
    limits.refuse_above(limits.DESIGN_COLUMNS, len(terms), "predictors", "Use fewer.")
    writer = _Writer()
    spelled, code = [], []
    for term in terms:
        limits.refuse_above(limits.TERM_LENGTH, len(term), "characters in a term", "Shorten it.")
        if find(term) or not re.search(r"[-+*/^:(`,]", term):
            spelled.append(require(term))
            code.append(writer.alias(spelled[-1]))
            continue
        spelled.append(_NAME.sub(lambda name: _quote(require(name[1] or name[2])), term))
        aliased = _NAME.sub(lambda name: f" {writer.alias(name[1] or name[2])} ", spelled[-1])
        try:
            code.append(writer.term(_tree(aliased.replace("^", "**"))))
        except (SyntaxError, ValueError, OverflowError) as error:
            raise InputError(
                f"The predictor {term!r} cannot be used. A term is made of column names (in "
                "backticks if they hold spaces), numbers, + - * / ** : and the functions "
                f"{', '.join([*FUNCTIONS, *CURVES, 'C'])}, with df and degree up to "
                f"{limits.DESIGN_COLUMNS}. Repeat --predictor for several terms."
            ) from error
    if both := writer.categorical & writer.numeric:
        raise InputError(f"{min(both)!r} is used both as a category and as a number; choose one.")
    kinds = frozenset(writer.categorical), frozenset(writer.numeric)
    return Formula(tuple(spelled), tuple(writer.variables), tuple(code), *kinds)


class _Writer:
    """Writes a syntax tree as formulaic code. Any node that it does not know is a ValueError."""

    def __init__(self) -> None:
        self.variables: list[str] = []
        self.categorical: set[str] = set()
        self.numeric: set[str] = set()

    def alias(self, name: str) -> str:
        if name not in self.variables:
            self.variables.append(name)
        return f"v{self.variables.index(name)}"

    def term(self, node: ast.expr) -> str:
        match node:
            case ast.Name(alias):
                return self.alias(self._variable(alias))
            case ast.BinOp(a, op, b) if type(op) in _JOINS and _has_name(a) and _has_name(b):
                return f"({self.term(a)} {_JOINS[type(op)]} {self.term(b)})"
            case ast.Call(ast.Name("C"), [ast.Name(alias)], []):
                self.categorical.add(self._variable(alias))
                return alias
            case ast.Call(ast.Name(curve), [x, *_]) if curve in CURVES and _has_name(x):
                settings = "".join(f", {k}={v}" for k, v in _settings(node).items())
                return f"{curve}({self.number(x)}{settings}{FIXED[curve]})"
            case ast.Call() if _has_name(node):
                return self.number(node)
            case _ if _has_name(node):
                # In a formula x**2 would silently mean x, so arithmetic is taken as arithmetic.
                return f"I({self.number(node)})"
        raise ValueError(node)

    def number(self, node: ast.expr) -> str:
        match node:
            case ast.Name(alias):
                self.numeric.add(self._variable(alias))
                return alias
            case ast.Constant(int() | float() as value):
                return repr(float(value))  # floats overflow at once, where 9**9**9 would hang
            case ast.UnaryOp(ast.USub(), operand):
                return f"(-{self.number(operand)})"
            case ast.BinOp(a, op, b) if type(op) in _OPERATORS:
                return f"({self.number(a)} {_OPERATORS[type(op)]} {self.number(b)})"
            case ast.Call(ast.Name(function), [x], []) if function in FUNCTIONS:
                return f"{function}({self.number(x)})"
        raise ValueError(node)

    def _variable(self, alias: str) -> str:
        return {f"v{index}": name for index, name in enumerate(self.variables)}[alias]


def _tree(code: str) -> ast.expr:
    # Python has no `:` operator; `@` stands in.
    return ast.parse(code.replace(":", "@").strip(), mode="eval").body


def _quote(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _has_name(node: ast.expr) -> bool:
    return any(isinstance(n, ast.Name) and ALIAS.fullmatch(n.id) for n in ast.walk(node))


def _settings(call: ast.Call) -> dict[str, int | list[float]]:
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


def _width(node: ast.expr, sizes: Mapping[str, int]) -> int:
    match node:
        case ast.Name(alias):
            return sizes[alias]
        case ast.BinOp(left, op, right):
            a, b = _width(left, sizes), _width(right, sizes)
            return {ast.Add: a + b, ast.MatMult: a * b}.get(type(op), a + b + a * b)
        case ast.Call(ast.Name(curve), _, keywords) if curve in CURVES:
            given = {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
            return int(given.get("df", len(given.get("knots", [])) + given.get("degree", 3)))
    return 1
