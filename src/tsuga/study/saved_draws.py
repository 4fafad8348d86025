"""Each fit's draws on disk, as netCDF files that ArviZ can open."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tsuga.data.rows import Rows
from tsuga.fit.datatree import draws_in
from tsuga.fit.diagnostics import Convergence, least_ebfmi, worst
from tsuga.fit.posterior import Emitted, Fit, History, Posterior, ProgramFit
from tsuga.fit.problem import OwnProgram
from tsuga.model.model import Model

_DIAGNOSTICS = "draws/diagnostics.json"


def write_draws(fits: Sequence[Posterior], folder: Path) -> None:
    (folder / "draws").mkdir()
    for fit in fits:
        # HDF5 can crash the process on a full disk, so it writes only to memory.
        content = fit.to_datatree(pointwise=False).to_netcdf(engine="h5netcdf")
        (folder / "draws" / f"{fit.name}.nc").write_bytes(content)
    diagnostics = {
        fit.name: {name: [v.shape, v.ravel().tolist()] for name, v in fit.diagnostics.items()}
        for fit in fits
    }
    (folder / _DIAGNOSTICS).write_text(json.dumps(diagnostics))


def read_fit(
    folder: Path,
    model: Model | OwnProgram,
    rows: Rows,
    convergence: Convergence | None,
    history: History,
) -> Posterior:
    """Without `convergence`, it is found from the kept draws."""
    from xarray import open_datatree

    with open_datatree(folder / "draws" / f"{model.name}.nc", engine="h5netcdf") as tree:
        if tree.attrs["model"] != model.name:
            raise ValueError(f"it holds the draws of {tree.attrs['model']}")
        groups = {name: draws_in(tree, name) for name in set(tree.children) - {"observed_data"}}
        chains = tree["posterior"].sizes["chain"]
    saved = json.loads((folder / _DIAGNOSTICS).read_text())[model.name]
    draws, stats = groups["posterior"], groups["sample_stats"]
    diagnostics = {name: np.reshape(saved[name][1], saved[name][0]) for name in draws}
    if convergence is None:
        ebfmi = least_ebfmi(stats["energy"].reshape(chains, -1))
        convergence = Convergence(*worst(diagnostics), int(stats["diverging"].sum()), np.nan, ebfmi)
    parts = (rows, chains, draws, stats, diagnostics, convergence, history)
    if isinstance(model, Model):
        return Fit(model, *parts, None)
    died = groups["posterior_predictive"]["died"].astype(np.int64)
    return ProgramFit(model, *parts, Emitted(rows.line, groups["log_likelihood"]["died"], died))
