"""A study file: the options of `tsuga run` as the keys of a TOML file.

The keys come from the command's parser, so a new option is a new key with no more ado.
"""

import argparse
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tsuga.errors import InputError
from tsuga.reading.conditions import Condition, parse_conditions, split_values
from tsuga.reading.options import SPECS
from tsuga.wording import nearest

AddArguments = Callable[[argparse.ArgumentParser], None]


class _Declared(argparse.ArgumentParser):
    """Notes a command's options, which argparse has no public way to list."""

    def __init__(self, add_arguments: AddArguments) -> None:
        super().__init__(add_help=False)
        self.options: dict[str, argparse.Action] = {}
        self.lists: set[str] = set()  # those that take several values
        add_arguments(self)

    def add_argument(self, *names: Any, **settings: Any) -> argparse.Action:
        action = super().add_argument(*names, **settings)
        self.options[action.dest] = action
        if settings.get("action") == "append" or action.nargs == "+":
            self.lists.add(action.dest)
        return action

    def add_argument_group(self, *names: Any, **settings: Any) -> Any:
        # argparse makes its own first groups before there are any options to note.
        return self if hasattr(self, "options") else super().add_argument_group(*names, **settings)


def is_study_file(name: str) -> bool:
    return name.lower().endswith(".toml")


def with_study_file(given: argparse.Namespace, add_arguments: AddArguments) -> argparse.Namespace:
    """The defaults, then the keys of any study file that comes first in `data`, then the flags.

    An option that was not typed must be None in `given`.
    """
    parser = _Declared(add_arguments)
    flags = {name: value for name, value in vars(given).items() if value is not None}
    keys: dict[str, Any] = {}
    if is_study_file(given.data[0]):
        keys = _read(Path(given.data[0]).expanduser(), parser)
        flags["data"] = given.data[1:] or keys.get("data")
        if not flags["data"]:
            raise InputError(
                f'{given.data[0]} names no data. Add a line such as data = "trees.csv", or give '
                "the data's files after it."
            )
        if "where" in keys and "where" in flags:
            flags["where"] = _both_conditions(keys["where"], flags["where"])
    defaults = {name: action.default for name, action in parser.options.items()}
    return argparse.Namespace(**vars(given) | defaults | keys | flags)


def add_without_defaults(parser: argparse.ArgumentParser, add_arguments: AddArguments) -> None:
    """Leave each option None unless it is typed, so that only then it overrides a study file."""
    add_arguments(parser)
    parser.set_defaults(**dict.fromkeys(_Declared(add_arguments).options))


def _both_conditions(*both: Any) -> dict[str, Any]:
    """A flag replaces only the file's conditions on its own column."""
    usage = f"--where takes {SPECS['where'].metavar}"
    old, new = (
        each if isinstance(each, Mapping) else parse_conditions(_listed(each), usage)
        for each in both
    )
    replaced = {Condition.of(key, ()).column.casefold() for key in new}
    kept = (key for key in old if Condition.of(key, ()).column.casefold() not in replaced)
    return {key: old[key] for key in kept} | dict(new)


def _read(path: Path, parser: _Declared) -> dict[str, Any]:
    """The file's values as the parser would have left them."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the study file {path}: {error}. It must be UTF-8 text with lines such as "
            'group = "site". Put a Windows path in single quotes.'
        ) from error
    actions = {name: a for name, a in parser.options.items() if a.help != argparse.SUPPRESS}
    # As in Python, `no-repair = true` may be written `repair = false`.
    opposites = {name.removeprefix("no_"): name for name in actions if name.startswith("no_")}
    values: dict[str, Any] = {}
    for key, value in content.items():
        word = key.lower().replace("-", "_")
        if (name := opposites.get(word, word)) not in actions:
            raise InputError(
                f"{path.name} has the key {key!r}, which is not an option."
                f"{nearest(word, [*actions, *opposites])} `tsuga run --help` lists them."
            )
        if name in values:
            raise InputError(f"{path.name} gives {key!r} twice, in different spellings.")
        try:
            values[name] = _value(actions[name], name in parser.lists, value, path.parent)
        except ValueError as error:
            raise InputError(f"In {path.name}, {key} must be {error}, not {value!r}.") from None
        values[name] = not values[name] if word in opposites else values[name]
    return values


def _value(action: argparse.Action, is_list: bool, value: Any, folder: Path) -> Any:
    """Raise a ValueError that says what the value must be."""
    name, form = action.dest, str(action.metavar)
    if action.nargs == 0:
        if not isinstance(value, bool):
            raise ValueError("true or false")
        return value
    kind = SPECS[name].kind if name in SPECS else None
    if isinstance(value, dict):
        if kind == "conditions" or name in ("formula", "priors"):
            return value
        if "=" not in form:
            raise ValueError("a value or a list")
        value = [f"{key}={item}" for key, item in value.items()]
    if kind == "values" and isinstance(value, str):
        return split_values(value)
    if any(isinstance(item, bool | dict | list) for item in _listed(value)) and kind != "values":
        raise ValueError("text or a number")
    texts = [_placed(str(item), form, folder) for item in _listed(value)]
    if kind is not None:
        return texts[0] if kind == "one" and len(texts) == 1 else texts
    if is_list:
        return [_converted(action, text) for text in texts]
    if len(texts) != 1 and "," not in form:
        raise ValueError("one value")
    return _converted(action, ",".join(texts))


def _converted(action: argparse.Action, text: str) -> Any:
    if action.choices and text not in action.choices:
        raise ValueError(" or ".join(map(repr, action.choices)))
    try:
        return action.type(text) if callable(action.type) else text
    except ValueError:
        raise ValueError("a whole number" if action.type is int else "a number") from None


def _placed(text: str, form: str, folder: Path) -> str:
    """A path is taken from the study file's folder. The option's `form` shows if it is one."""
    if not form.endswith(("FILE", "DIR", "DATA")) or text in (*form.split("|")[:-1], "default"):
        return text
    name, equals, path = text.partition("=") if "=" in form else ("", "", text)
    return f"{name}{equals}{folder / Path(path).expanduser()}"


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
