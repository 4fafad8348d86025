"""Saving a figure leaves the process as it was. Each test has a process of its own."""

import os
import subprocess
import sys

import pytest

# Like a desktop's backend, it notes each window, and can open one only on the main thread.
DESKTOP = """
import threading
from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg

windows = []

class Window(FigureManagerBase):
    def __init__(self, canvas, num):
        assert threading.current_thread() is threading.main_thread()
        windows.append(num)
        super().__init__(canvas, num)

class FigureCanvas(FigureCanvasAgg):
    manager_class = Window
"""

START = """
from concurrent.futures import ThreadPoolExecutor
import matplotlib.pyplot as plt, pandas, plotnine as p9, pytest
from tsuga.theme import paper_theme, save_figure
plot = p9.ggplot(pandas.DataFrame({"x": [1]}), p9.aes("x", "x")) + p9.geom_point()
plot += paper_theme(2, 2)
"""


def run(script, folder, backend):
    command = [sys.executable, "-c", START + script]
    subprocess.run(command, cwd=folder, check=True, env=os.environ | {"MPLBACKEND": backend})
    assert (folder / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "plot.pdf").read_bytes().startswith(b"%PDF")


def test_saving_opens_no_window_and_leaves_the_users_figures_and_settings(tmp_path):
    (tmp_path / "desktop.py").write_text(DESKTOP)
    script = """
from desktop import windows
plt.ion()
plt.rcParams["font.size"] = 31
first, second = plt.figure(), plt.figure()
plt.figure(first)
settings = dict(plt.rcParams)

save_figure(plot, "plot")
ThreadPoolExecutor().submit(save_figure, plot, "plot").result()
with pytest.raises(p9.exceptions.PlotnineError):
    save_figure(plot + p9.aes(y="absent"), "broken")

assert windows == plt.get_fignums() == [1, 2]
assert plt.gcf() is first
assert dict(plt.rcParams) == settings
plt.figure()
assert windows == [1, 2, 3]
"""
    run(script, tmp_path, "module://desktop")


@pytest.mark.parametrize("backend", ["module://one_that_cannot_be_loaded", "TkAgg"])
def test_saving_needs_no_display(tmp_path, monkeypatch, backend):
    monkeypatch.delenv("DISPLAY", raising=False)
    script = """
backend = plt.get_backend()
save_figure(plot, "plot")
assert plt.get_backend() == backend
"""
    run(script, tmp_path, backend)
