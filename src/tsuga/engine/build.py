"""Turn Stan programs into executables.

Most of a compile goes on Stan's headers and on templates that similar programs share. So each
core compiles one batch of programs as a single C++ file, and each executable is that batch linked
with a number that picks its program. A precompiled header was slower: it takes as long to make as
a program, on one core.
"""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import psutil

from tsuga.engine.processes import Command, CommandError, run_all
from tsuga.engine.recipe import recipe
from tsuga.engine.toolchain import Toolchain
from tsuga.errors import EngineError, InputError

_BYTES_A_COMPILER = 3 * 2**30

# stanc has the density compiled twice, for std::vector and for Eigen. One can call the other.
_VECTOR_DENSITY = b"""std::ostream* pstream = nullptr) const {
    return log_prob_impl<propto__, jacobian__>(params_r, params_i, pstream);"""
_FORWARDED_DENSITY = b"""std::ostream* pstream = nullptr) const {
    Eigen::Matrix<T_,-1,1> copy = stan::math::to_vector(params_r);
    return log_prob<propto__, jacobian__>(copy, pstream);"""

# The global names in stanc's output. CmdStan's main() calls the last two.
_GLOBALS = ("stan_model", "new_model", "get_stan_profile_data")
_DISPATCH = """
extern int chosen_program;
stan::model::model_base& new_model(stan::io::var_context& data, unsigned seed, std::ostream* out) {
  return std::array{%s}[chosen_program](data, seed, out);
}
stan::math::profile_map& get_stan_profile_data() { return std::array{%s}[chosen_program](); }
"""


def translate(tools: Toolchain, program: Path, includes: Sequence[Path], folder: Path) -> Path:
    """Write a program's C++ into the new `folder`, whose name becomes the model's.

    A fault in the program is an InputError.
    """
    folder.mkdir()
    # stanc splits its include paths at commas, so it is given links with plain names.
    links = [f"path{i}" for i in range(len(includes))]
    for link, target in zip(links, includes, strict=True):
        (folder / link).symlink_to(target)
    options = [f"--include-paths={','.join(links)}", f"--filename-in-msg={program.name}"]
    result = subprocess.run(
        [tools.stanc, *options, f"--name={folder.name}", "--o=model.hpp", program],
        cwd=folder,
        capture_output=True,
        text=True,
        errors="replace",
    )
    source = folder / "model.hpp"
    if result.returncode:
        message = result.stderr.strip()
        for link, target in zip(links, includes, strict=True):
            message = message.replace(f"'{link}/", f"'{target}/")
        if "Syntax error" in message or "Semantic error" in message:
            raise InputError(f"{program} is not a valid Stan program:\n{message}")
        raise EngineError(f"stanc failed on {program}:\n{message}\nRun `tsuga doctor`.")
    source.write_bytes(source.read_bytes().replace(_VECTOR_DENSITY, _FORWARDED_DENSITY))
    return source


def build(tools: Toolchain, sources: Sequence[Path], flags: Sequence[str], jobs: int) -> list[Path]:
    """Make an executable beside each source. Their folders must share a parent."""
    how, scratch = recipe(tools), sources[0].parent.parent
    jobs = max(1, min(jobs, psutil.virtual_memory().available // _BYTES_A_COMPILER))
    compiles: list[Command] = []
    links: list[Command] = []
    for number, batch in enumerate(_batches(sources, jobs)):
        joined, compiled = scratch / f"batch{number}.cpp", scratch / f"batch{number}.o"
        joined.write_text(_joined(batch))
        compiles.append([*how.compile, *flags, joined, "-o", compiled])
        for index, source in enumerate(batch):
            choice = source.with_name("choice.cpp")
            choice.write_text(f"int chosen_program = {index};\n")
            links.append(
                [*how.link, choice, compiled, *how.libraries, "-o", source.with_suffix("")]
            )
    try:
        for commands in compiles, links:
            run_all(commands, tools.home, how.environment | {"TMPDIR": str(scratch)}, jobs)
    except CommandError as error:
        raise EngineError(
            f"The C++ compiler failed:\n{str(error)[-2000:]}\nRun `tsuga doctor`."
        ) from error
    return [source.with_suffix("") for source in sources]


def _batches(sources: Sequence[Path], count: int) -> list[list[Path]]:
    """At most `count` batches of about equal length."""
    sizes = {source: source.stat().st_size for source in sources}
    batches: list[list[Path]] = [[] for _ in sources[:count]]
    for source in sorted(sources, key=sizes.__getitem__, reverse=True):
        min(batches, key=lambda batch: sum(sizes[s] for s in batch)).append(source)
    return batches


def _joined(batch: Sequence[Path]) -> str:
    """C++ that includes each program with its global names numbered, and picks among them."""
    lines = ["#include <stan/model/model_header.hpp>"]
    for index, source in enumerate(batch):
        lines += [f"#define {name} {name}_{index}" for name in _GLOBALS]
        lines.append(f'#include "{source.parent.name}/{source.name}"')
        lines += [f"#undef {name}" for name in _GLOBALS]
    tables = (", ".join(f"&{name}_{i}" for i in range(len(batch))) for name in _GLOBALS[1:])
    return "\n".join(lines) + _DISPATCH % tuple(tables)
