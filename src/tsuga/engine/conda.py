"""Install a conda-forge package with no conda: `python conda.py SPEC PREFIX [--progress]`."""

import asyncio
import shutil
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def create(spec: str, prefix: Path, progress: bool) -> None:
    """Make an environment that holds `spec`, and write nothing outside it."""
    downloads = prefix / "downloads"
    records = await solve(
        ["conda-forge"],
        [spec],
        gateway=Gateway(cache_dir=downloads / "index", show_progress=progress),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=progress)
    shutil.rmtree(downloads)
    # These add the prefix to gcc's link command unquoted, which fails if it has a space.
    # Without them gcc uses its built-in specs.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.unlink()


if __name__ == "__main__":
    try:
        asyncio.run(create(sys.argv[1], Path(sys.argv[2]), "--progress" in sys.argv[3:]))
    except (Exception, KeyboardInterrupt) as error:  # rattler's errors share no narrower base
        print(error)
        sys.exit(1)
