"""Install a conda-forge package with no conda: `python conda.py SPEC PREFIX`."""

import asyncio
import shutil
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def create(spec: str, prefix: Path) -> None:
    """Make an environment that holds `spec`, and write nothing outside it."""
    downloads = prefix / "downloads"
    records = await solve(
        ["conda-forge"],
        [spec],
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=downloads / "packages")
    shutil.rmtree(downloads)
    # These add the prefix to gcc's link command unquoted, which fails if it has a space.
    # Without them gcc uses its built-in specs.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.unlink()


if __name__ == "__main__":
    try:
        asyncio.run(create(sys.argv[1], Path(sys.argv[2])))
    except (Exception, KeyboardInterrupt) as error:  # rattler's errors share no narrower base
        sys.exit(str(error))
