"""Predictor terms, checked and rewritten for formulaic, which expands their `+`, `*` and `:`.

Terms come back from saved runs that others may have sent. So each factor of a term is rebuilt
from its syntax tree out of listed parts only, and column names, which can be any text, are
replaced by v0, v1 and so on.
"""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tsuga import limits
from tsuga.data.transforms import ALIAS, CURVES, FUNCTIONS, OPERATORS, curve_settings
from tsuga.errors import InputError

JOINS = {ast.Add: "+", ast.Mult: "*", ast.MatMult: ":"}
_NAME = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*[(=])")
_RULES = (
    "A term is made of column names (in backticks if they hold spaces), numbers, + - * / ** : and "
    f"the functions {', '.join([*FUNCTIONS, *CURVES, 'C'])}, with df and degree up to "
    f"{limits.DESIGN_COLUMNS}. There are no comparisons, such as x > 5: make such a column first."
)


@dataclass(frozen=True)
class Formula:
    terms: tuple[str, ...]  # as typed, with the file's spelling of each column
    variables: tuple[str, ...]
    code: tuple[str, ...]  # the terms for formulaic
    categorical: frozenset[str]  # variables inside C()
    numeric: frozenset[str]  # variables inside arithmetic or a function


def names_in(term: str) -> list[str]:
    return [quoted or bare for quoted, bare in _NAME.findall(term)]


def respelled(text: str, spell: Callable[[str], str]) -> str:
    """The text with each column's name as `spell` gives it."""
    return _NAME.sub(lambda name: _quote(spell(name[1] or name[2])), text)


def term_code(text: str) -> str:
    """Rewrite each factor, and leave the operators and brackets between them as they were typed."""
    root = syntax_tree(text)
    if not _has_name(root):
        raise ValueError(text)
    if _most_terms(root) > 4 * limits.DESIGN_COLUMNS:
        raise InputError("It has too many interactions. Name those that you want with a colon.")
    code, between, end = "", "", 0
    for node in _factors(root):
        gap, end = text[end : node.col_offset], node.end_col_offset or 0
        code, between = code + gap + ("1" if _is_one(node) else factor_code(node)), between + gap
    if not re.fullmatch(r"[+*:() ]*", between + text[end:]):
        raise ValueError(text)
    return "".join((code + text[end:]).split())


def parse_formula(
    terms: Sequence[str],
    find: Callable[[str], str | None],
    require: Callable[[str], str],
    write: Callable[[str], str] = term_code,
) -> Formula:
    """`find` and `require` give a column's own name; `require` raises if there is none."""
    limits.refuse_above(limits.ALL_COLUMNS, len(terms), "predictors", "Use fewer.")
    aliases: dict[str, str] = {}

    def alias(name: str) -> str:
        return aliases.setdefault(name, f"v{len(aliases)}")

    spelled, code, forced = [], [], []
    for term in terms:
        limits.refuse_above(limits.TERM_LENGTH, len(term), "characters in a term", "Shorten it.")
        if find(term) or not re.search(r"[-+*/^:(`,]", term):
            spelled.append(require(term))
            code.append(alias(spelled[-1]))
            continue
        spelled.append(respelled(term, require))
        aliased = _NAME.sub(lambda name: f" {alias(name[1] or name[2])} ", spelled[-1])
        text = " ".join(aliased.replace("^", "**").split())
        try:
            code.append(write(text))
            syntax_tree(code[-1])  # its added brackets may be too deep to read back
        except (SyntaxError, ValueError, OverflowError) as error:
            why = error.for_shell if isinstance(error, InputError) else _RULES
            raise InputError(f"The predictor {term!r} cannot be used. {why}") from error
        forced += re.findall(r"\bC ?\([( ]*(v\d+)", text)
    names = {short: name for name, short in aliases.items()}
    factors = [ast.unparse(node) for term in code for node in _leaves(syntax_tree(term))]
    computed = " ".join(factor for factor in factors if factor not in names)
    categorical = frozenset(names[short] for short in forced)
    numeric = frozenset(names[f"v{at}"] for at in ALIAS.findall(computed))
    if both := categorical & numeric:
        raise InputError(f"{min(both)!r} is used both as a category and as a number; choose one.")
    return Formula(tuple(spelled), tuple(aliases), tuple(code), categorical, numeric)


def syntax_tree(text: str) -> ast.expr:
    """Python has no `:` operator, so `@` stands in. It does not have the precedence of `:`."""
    return ast.parse(text.replace(":", "@"), mode="eval").body


def is_join(node: ast.expr) -> bool:
    """Whether `+`, `*` or `:` has a column on each side, and so joins terms."""
    if not (isinstance(node, ast.BinOp) and type(node.op) in JOINS):
        return False
    return _has_name(node.left) and _has_name(node.right)


def factor_code(node: ast.expr) -> str:
    """The code of one factor. Any node that is not listed is a ValueError."""
    match node:
        case (ast.Name() as column) | ast.Call(ast.Name("C"), [ast.Name() as column], []):
            return number_code(column)
        case ast.Call(ast.Name(curve), [x, *_]) if curve in CURVES and _has_name(x):
            settings = curve_settings(node)
            if "knots" in settings:
                settings["knots"] = sorted(set(settings["knots"]))
            written = "".join(f", {name}={value}" for name, value in settings.items())
            return f"{curve}({number_code(x)}{written})"
        case ast.Call() if _has_name(node):
            return number_code(node)
        case _ if _has_name(node):
            # In a formula x**2 would silently mean x, so arithmetic is taken as arithmetic.
            return f"I({number_code(node)})"
    raise ValueError(node)


def number_code(node: ast.expr) -> str:
    """The code of arithmetic. Any node that is not listed is a ValueError."""
    match node:
        case ast.Name(alias) if ALIAS.fullmatch(alias):
            return alias
        case ast.Constant(int() | float() as value):
            return repr(float(value))
        case ast.UnaryOp(ast.USub(), operand):
            return f"(-{number_code(operand)})"
        case ast.BinOp(a, op, b) if type(op) in OPERATORS:
            return f"({number_code(a)} {OPERATORS[type(op)][0]} {number_code(b)})"
        case ast.Call(ast.Name(function), [x], []) if function in FUNCTIONS:
            return f"{function}({number_code(x)})"
    raise ValueError(node)


def _factors(node: ast.expr) -> list[ast.expr]:
    """The factors of a whole term, from left to right, with any 1 that stands for the intercept."""
    match node:
        case ast.BinOp(a, ast.Add(), b) if is_join(node) or _is_one(a) or _is_one(b):
            return _factors(a) + _factors(b)
    operands = _operands(node)
    if any(map(_sums_terms, operands)):
        raise InputError(
            "It could mean several terms or one sum. Put arithmetic inside I(), as in "
            "'I(a + b - c)'. The intercept cannot be removed, and nor can a term."
        )
    return operands


def _operands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and is_join(node):
        return _operands(node.left) + _operands(node.right)
    return [node]


def _leaves(code: ast.expr) -> list[ast.expr]:
    """The factors of rewritten code, in which all arithmetic is inside a function."""
    return _leaves(code.left) + _leaves(code.right) if isinstance(code, ast.BinOp) else [code]


def _sums_terms(node: ast.expr) -> bool:
    """Whether arithmetic would swallow terms, as in `a + b - c` and `a*b - 1`."""
    match node:
        case ast.BinOp(a, ast.Add() | ast.Sub(), b):
            listed = isinstance(a, ast.BinOp) and isinstance(a.op, ast.Add)
            return (is_join(a) and (listed or not _has_name(b))) or _sums_terms(a)
    return False


def _most_terms(node: ast.expr) -> int:
    if not (isinstance(node, ast.BinOp) and type(node.op) in JOINS):
        return int(_has_name(node))
    a, b = _most_terms(node.left), _most_terms(node.right)
    if isinstance(node.op, ast.Add):
        return a + b
    return a * b if isinstance(node.op, ast.MatMult) else a + b + a * b


def _is_one(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value == 1


def _has_name(node: ast.expr) -> bool:
    return any(isinstance(n, ast.Name) and ALIAS.fullmatch(n.id) for n in ast.walk(node))


def _quote(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"
