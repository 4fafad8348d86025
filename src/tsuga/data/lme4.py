"""Formulas in lme4's notation, taken apart into fixed terms, smooths and varying effects.

Each name, call and `(... | ...)` is replaced by a placeholder, and formulaic expands the operators
between those. It sees none of the user's text, and evaluates nothing.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from tsuga import limits
from tsuga.data.formula import syntax_tree
from tsuga.data.transforms import CURVES, FUNCTIONS
from tsuga.errors import InputError

Product: TypeAlias = tuple[str, ...]  # the atoms of a term: names, and calls such as log(dbh)

_TOKEN = re.compile(r"`[^`]+`|[^\W\d][\w.]*(?:\s*\()?|\d[\w.]*|\|\|?|\*\*|%\w*%|\S")
_CALL = re.compile(r"([^\W\d][\w.]*)\s*\((.*)\)", re.DOTALL)
_CATEGORY = ("C", "factor", "as.factor")
_OPERATORS = ("+", "-", "*", "/", ":", "^", "**")
_MOST_EXPANDED = 2000  # terms that formulaic may have to form
_INSTEAD = {
    "offset": "Give the time at risk with --interval, and use `--link cloglog`.",
    "ns": "Use cr(x, df=4) for a natural spline, or s(x).",
    **dict.fromkeys(("te", "ti", "t2", "gp"), "Use s(x) or s(x, y)."),
    "c": "Write a list in square brackets, as in knots=[20, 40].",
    "%in%": "Write a:b, or a/b for b within a.",
    "~": "Give only what is right of the ~. The outcome comes from --died or --status.",
    ".": "Name each column.",
    "=": "A formula's name comes first, and has up to 30 letters, digits and _.",
    **dict.fromkeys(("|", "||"), "Put each varying effect in its own brackets, as in (1 | site)."),
}


@dataclass(frozen=True)
class Smooth:
    arguments: tuple[str, ...]
    k: int | None  # knots


@dataclass(frozen=True)
class Bar:
    """An intercept, slopes or both, which vary by the combinations of some columns."""

    intercept: bool
    slopes: tuple[Product, ...]
    columns: tuple[str, ...]
    correlated: bool


@dataclass(frozen=True)
class Written:
    """A formula's parts. Each smooth's straight line is among the `fixed` terms."""

    name: str
    text: str
    fixed: tuple[Product, ...]
    smooths: tuple[Smooth, ...]
    bars: tuple[Bar, ...]

    @property
    def atoms(self) -> list[str]:
        terms = (*self.fixed, *(term for bar in self.bars for term in bar.slopes))
        return list(dict.fromkeys(atom for term in terms for atom in term))


def read_formulas(texts: Sequence[str]) -> list[Written]:
    """Each text is NAME=RHS, or a right-hand side that is then named by its position."""
    limits.refuse_above(limits.FORMULAS, len(texts), "formulas", "Compare fewer at a time.")
    found = []
    for number, text in enumerate(texts, start=1):
        limits.refuse_above(
            limits.FORMULA_LENGTH, len(text), "characters in a formula", "Shorten it."
        )
        named = re.match(r"\s*([A-Za-z][A-Za-z0-9_]{0,29})\s*=", text)
        side = " ".join(text[named.end() if named else 0 :].split()).removeprefix("~").strip()
        try:
            found.append(_written(named[1] if named else f"model{number}", side))
        except InputError as error:
            raise InputError(f"The formula {text!r} cannot be used. {error.for_shell}") from error
        if found[-1].name.lower() in (other.name.lower() for other in found[:-1]):
            raise InputError(f"Two formulas are named {found[-1].name}. Give each its own name.")
    return found


def _factors(text: str) -> list[tuple[str, ...]]:
    """The factors that `a`, `a:b` and `a/b` stand for, each as its columns."""
    if not set(_TOKEN.findall(text)).isdisjoint({*_OPERATORS, "0", "1"} - {":", "/"}):
        raise InputError(f"A factor is a column, a:b or a/b, and {text.strip()!r} is not.")
    factors = []
    for term in _expand(text)[1]:
        names = [call[2] if (call := _category(atom)) else atom for atom in term]
        if wrong := [name for name in names if name[0] != "`" and "(" in name]:
            raise InputError(f"A factor must be a column, and {wrong[0]} is not.")
        factors.append(tuple(name.strip().strip("`") for name in names))
    return factors


def _written(name: str, text: str) -> Written:
    intercept, terms = _expand(text)
    if not intercept:
        raise InputError(
            "The intercept cannot be removed. Leave out the 0 or -1: `tsuga predict` gives each "
            "level's own rate."
        )
    fixed: list[Product] = []
    smooths: list[Smooth] = []
    bars: list[Bar] = []
    for term in terms:
        if len(term) == 1 and term[0].startswith("("):
            bars += _bars(term[0][1:-1])
        elif len(term) == 1 and (call := _CALL.fullmatch(term[0])) and call[1] == "s":
            smooths.append(_smooth(call[2]))
            if set(smooths[-1].arguments) in (set(other.arguments) for other in smooths[:-1]):
                raise InputError(f"{term[0]} repeats another smooth. Leave out one.")
            fixed += [(argument,) for argument in smooths[-1].arguments]
        else:
            fixed.append(_plain(term))
    return Written(
        name, text, tuple(sorted(dict.fromkeys(fixed), key=len)), tuple(smooths), tuple(bars)
    )


def _bars(text: str) -> Iterator[Bar]:
    pieces = _pieces(text)
    at = next(k for k, piece in enumerate(pieces) if piece in ("|", "||"))
    intercept, terms = _expand(" ".join(pieces[:at]))
    if not (intercept or terms):
        raise InputError(f"Nothing varies in ({text}).")
    for columns in _factors(" ".join(pieces[at + 1 :])):
        yield Bar(intercept, tuple(map(_plain, terms)), columns, pieces[at] == "|")


def _smooth(text: str) -> Smooth:
    given: list[list[str]] = [[]]
    for piece in _pieces(text):
        if piece == ",":
            given.append([])
        else:
            given[-1].append(piece)
    arguments, k = [], None
    for pieces in given:
        match pieces:
            case ["k", "=", number] if number.isdecimal() and k is None:
                k = int(number)
            case [setting, "=", *_]:
                raise InputError(
                    f"s() does not take {' '.join(pieces) if setting == 'k' else setting + '='}. "
                    "Its only setting is k, a whole number of knots."
                )
            case [atom] if re.match(r"[^\W\d]|`.", atom):
                arguments.append(atom)
            case _:
                raise InputError(
                    f"s({text}) is not supported. Write s(x), s(x, y) or s(x, k=5), and put "
                    "arithmetic inside I()."
                )
    curves = [call[1] for atom in arguments if (call := _CALL.fullmatch(atom))]
    if len(set(arguments)) not in {1, 2} & {len(arguments)} or {*curves} & {*CURVES, *_CATEGORY}:
        raise InputError("s() takes one number, as in s(dbh), or two, as in s(x, y).")
    if k is not None and not len(arguments) + 2 <= k <= limits.KNOTS:
        raise InputError(f"k must be from {len(arguments) + 2} to {limits.KNOTS}.")
    return Smooth(_plain(tuple(arguments)), k)


def _plain(term: Product) -> Product:
    """A term of names and allowed functions, with R's `factor` written as `C`."""
    for atom in term:
        if atom.startswith("("):
            raise InputError(f"{atom} must stand alone, joined to the other terms by +.")
        if setting := re.search(r"(\w+\s*=\s*)?\b(TRUE|FALSE)(?=\s*[,)])", atom):
            raise InputError(f"The setting {setting[0]} in {atom} is not supported. Leave it out.")
        for token in _TOKEN.findall(atom):
            function = token[:-1].strip() if token.endswith("(") else ""
            if function == "s":
                raise InputError(
                    "s() must stand alone. For a curve in an interaction or a varying effect, "
                    "use poly(x, 2) or bs(x, df=4)."
                )
            if function and function not in (*FUNCTIONS, *CURVES, *_CATEGORY):
                known = f"The functions are {', '.join([*FUNCTIONS, *CURVES])}, C and s."
                raise InputError(f"{function}() is not supported. {_INSTEAD.get(function, known)}")
    return tuple(f"C({call[2].strip()})" if (call := _category(a)) else a for a in term)


def _category(atom: str) -> re.Match[str] | None:
    call = _CALL.fullmatch(atom)
    return call if call and call[1] in _CATEGORY else None


def _expand(text: str) -> tuple[bool, list[Product]]:
    """Whether there is an intercept, and the other terms, in R's order."""
    import formulaic  # type: ignore[import-untyped]

    atoms: dict[str, str] = {}
    try:
        skeleton = _skeleton(text, atoms)
        _require_plain_signs(skeleton)
        _most_terms(syntax_tree(skeleton))
        terms = list(formulaic.Formula(skeleton))
    except (SyntaxError, RecursionError, formulaic.errors.FormulaicError) as error:
        raise InputError(
            "Join its terms by +, *, : or /, and put a name that holds spaces in backticks. "
            "Write 1 for a model with no term."
        ) from error
    texts = list(atoms.values())
    products = [tuple(texts[int(f.expr[1:])] for f in t.factors) for t in terms if t.degree]
    return len(products) < len(terms), products


def _skeleton(text: str, atoms: dict[str, str]) -> str:
    """The text with f0, f1 and so on in place of its atoms, which are added to `atoms`."""
    words: list[str] = []
    for piece in _pieces(text):
        if piece in _OPERATORS:
            words.append("**" if piece == "^" else piece)
        elif piece in ("0", "1") or (words[-1:] == ["**"] and re.fullmatch("[2-9]", piece)):
            words.append(piece)
        elif piece.startswith("(") and {"|", "||"}.isdisjoint(_pieces(piece[1:-1])):
            words.append(f"({_skeleton(piece[1:-1], atoms)})")
        elif re.match(r"[^\W\d]|[`(].", piece):
            key = "".join(_TOKEN.findall(piece))
            atoms.setdefault(key, piece)
            words.append(f"f{list(atoms).index(key)}")
        else:
            hint = _INSTEAD.get(piece, "Put arithmetic inside I(), as in I(dbh / 10).")
            raise InputError(f"{piece} is not supported there. {hint}")
    return " ".join(words)


def _require_plain_signs(skeleton: str) -> None:
    """Refuse the corners of the notation that formulaic reads differently from R."""
    if re.search(r"[-*/:] [-+]", skeleton):
        raise InputError("It has two signs in a row. Leave out one.")
    for number in re.finditer(r"(?<!\*\* )\b[01]\b", skeleton):
        before, after = skeleton[: number.start()], skeleton[number.end() :]
        joined = before.endswith(("* ", "/ ", ": ")) or after.startswith((" *", " /", " :"))
        if joined or before.count("(") > before.count(")"):
            raise InputError(
                f"{number[0]} is about the intercept, so it cannot be in an interaction or in "
                "brackets with no |. Put arithmetic inside I(), as in I(dbh + 1)."
            )


def _pieces(text: str) -> list[str]:
    """The tokens outside all brackets, with each call or bracketed group as one."""
    pieces, depth, start = [], 0, 0
    for token in _TOKEN.finditer(text):
        start = start if depth else token.start()
        depth += token[0].endswith("(") - (token[0] == ")")
        if depth < 0:
            break
        if depth == 0:
            pieces.append(text[start : token.end()])
    if depth:
        raise InputError("Its brackets do not match.")
    return pieces


def _most_terms(node: ast.expr) -> int:
    """A bound on the terms formed. It is checked at every step, since powers of powers explode."""
    match node:
        case ast.BinOp(base, ast.Pow(), exponent):
            most = _most_terms(base)
            if most == 1 or not isinstance(exponent, ast.Constant):
                raise InputError("In a formula x^2 means x. For a square write I(x^2).")
            most **= int(ast.unparse(exponent))
        case ast.BinOp(left, operator, right):
            a, b = _most_terms(left), _most_terms(right)
            most = a * b if isinstance(operator, ast.MatMult) else a + b
            most += a * b if isinstance(operator, ast.Mult) else 0
        case ast.UnaryOp(_, operand):
            most = _most_terms(operand)
        case _:
            most = 1
    if most > _MOST_EXPANDED:
        raise InputError("It has too many interactions. Name those that you want with a colon.")
    return most
