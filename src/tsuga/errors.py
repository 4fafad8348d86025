"""The errors that a user can mend. The command line prints them without a traceback.

A message is written once, with options as they are typed in a shell: a bare --flag, or a flag and
its value in backticks, as in `--missing drop`. In Python they are shown as keywords.
"""

import re

_OPTION = re.compile(r"`--([a-z][a-z-]*) ([^`]+)`|(?<![\w'\"`-])--([a-z][a-z-]*[a-z])\b")
_KEYWORDS = {"trees": "trials", "scheduler": "executor"}  # those that are not the flag's own name
_SWITCHES = ("keep_outliers", "exact")


class TsugaError(Exception):
    """A failure whose message names the cause and the remedy."""

    @property
    def for_shell(self) -> str:
        """The message with flags. Use it also to build one message from another."""
        return super().__str__()

    def __str__(self) -> str:
        return _OPTION.sub(_as_keyword, self.for_shell)


class InputError(TsugaError, ValueError):
    """A file, column, value or option that cannot be used as given."""


class EngineError(TsugaError, RuntimeError):
    """CmdStan could not be installed, or a program could not be compiled or sampled."""


def _as_keyword(option: re.Match[str]) -> str:
    name, value = (option[1] or option[3]).replace("-", "_"), (option[2] or "").strip("'")
    if name.startswith("no_"):
        return f"`{name.removeprefix('no_')}=False`"
    keyword = _KEYWORDS.get(name, name)
    if not value:
        return f"`{keyword}=True`" if keyword in _SWITCHES else f"`{keyword}=`"
    if keyword == "by":
        return f"`tsuga.run_by(..., by={value!r})`"
    if keyword in ("where", "reference", "stan") and not re.search("[<>!]", value):
        key, _, value = value.partition("=")
        return f"`{keyword}={{{key!r}: {value!r}}}`"
    is_number = re.fullmatch(r"-?\d+", value)
    return f"`{keyword}={value if is_number else repr(value)}`"
