"""Users' labels, made to fit a figure and to be drawn as they were written."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from tsuga.data.titles import Labels
from tsuga.theme import fonts
from tsuga.wording import could_be_year

MINUS = "\N{MINUS SIGN}"
_KNOWN_COLUMNS = {"tot_annual_pp": "Total annual precipitation (mm)"}


@cache
def _glyphs() -> frozenset[int]:
    files = [font_manager.findfont(font_manager.FontProperties(family=[name])) for name in fonts()]
    return frozenset(code for file in files for code in FT2Font(file).get_charmap())


def short(text: object, most: int = 24) -> str:
    """One line, cut in the middle. A character that no font has becomes its code, not a box."""
    line = " ".join(str(text).split())
    if not (line.isascii() and line.isprintable()):
        line = "".join(c if ord(c) in _glyphs() else f"[{ord(c):04X}]" for c in line)
    tail = most // 3
    return line if len(line) <= most else f"{line[: most - tail - 1]}…{line[-tail:]}"


def literal(text: str, wrap: int = 1000) -> str:
    """Wrapped, and safe from matplotlib, which reads what lies between dollars as mathematics."""
    lines = [""]
    for word in re.findall(rf"[^ _]{{1,{wrap}}}_? *|[ _]", text):  # a name may break after a "_"
        if lines[-1] and len(lines[-1] + word.rstrip()) > wrap:
            lines.append("")
        lines[-1] += word
    return "\n".join(map(str.rstrip, lines)).replace("$", r"\$")


def labels(texts: Iterable[object], most: int = 24, wrap: int = 1000) -> list[str]:
    """Short literal labels, numbered if shortening would make two alike."""
    cut = [short(text, most) for text in texts]
    if len(set(cut)) < len(cut):
        cut = [f"{text} #{number}" for number, text in enumerate(cut, 1)]
    return [literal(text, wrap) for text in cut]


def column_title(name: str, given: Labels, log: bool = False) -> str:
    title = given.title(name)
    title = short(_KNOWN_COLUMNS.get(name, name) if title == name else title, 80)
    if not log:
        return title
    return f"{title}, log scale" if title.endswith(")") else f"{title} (log scale)"


def headed(levels: Sequence[str], factor: str) -> list[str]:
    """Panels' titles. A bare 3 says less than "Herd 3"."""
    bare = all(len(level) <= 2 for level in levels)
    return [f"{short(factor, 12)} {level}" if bare else level for level in levels]


def percents(shares: Iterable[Any]) -> list[str]:
    return [f"{100 * share:.3g}%" for share in shares]


def numbers(values: Iterable[Any]) -> list[str]:
    values = list(values)
    comma = "" if all(map(could_be_year, values)) else ","
    return [f"{value:z{comma}.12g}".replace("-", MINUS) for value in values]
