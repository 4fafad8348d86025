from concurrent.futures import ThreadPoolExecutor

import pytest

from tsuga.cmdstan import toolchain as module
from tsuga.cmdstan.toolchain import Toolchain, cache_folder, locate, toolchain
from tsuga.errors import EngineError

INSTALLER = """
import pathlib, sys
prefix = pathlib.Path(sys.argv[2])
(prefix / "bin/cmdstan").mkdir(parents=True)
with (prefix.parent / "installs").open("a") as log:
    log.write(sys.argv[1])
"""


@pytest.fixture(autouse=True)
def installer(tmp_path, monkeypatch):
    """An empty cache, and an installer that downloads nothing."""
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("TSUGA_CACHE", str(tmp_path / "cache"))
    script = tmp_path / "installer.py"
    script.write_text(INSTALLER)
    monkeypatch.setattr(module, "_INSTALLER", script)
    return script


def test_a_relative_cache_is_made_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TSUGA_CACHE", "here")
    assert cache_folder() == tmp_path / "here"


def test_callers_at_once_install_once_and_say_so():
    said = []
    with ThreadPoolExecutor() as pool:
        found = set(pool.map(toolchain, [said.append] * 3))
    assert found == {locate()}
    assert (cache_folder() / "installs").read_text() == "cmdstan=2.39"
    assert said.count("Installing CmdStan, once") == 1


def test_an_installation_that_was_cut_short_is_done_again():
    locate().home.mkdir(parents=True)
    locate().stanc.parent.mkdir()
    assert not toolchain().stanc.parent.exists()
    assert not locate().awaits_install


def test_a_failed_installation_gives_the_cause_and_frees_the_disk(installer):
    installer.write_text(INSTALLER + "sys.exit('no route to host')")
    with pytest.raises(EngineError, match=r"(?s)no route to host.*set CMDSTAN"):
        toolchain()
    assert not locate().prefix.exists()


@pytest.mark.parametrize("name", ["installer.py/cache", "12:30", "100%"])
def test_a_cache_that_cannot_be_used_names_the_setting(tmp_path, monkeypatch, name):
    monkeypatch.setenv("TSUGA_CACHE", str(tmp_path / name))
    with pytest.raises(EngineError, match="Set TSUGA_CACHE"):
        toolchain()


@pytest.mark.parametrize(
    ("makefile", "message"),
    [
        ("all:", "holds no CmdStan"),
        ("CMDSTAN_VERSION := 2.9.0", "2.9.0, but 2.37 or later"),
        ("CMDSTAN_VERSION := 2.37.0", "is not built"),
    ],
)
def test_a_named_cmdstan_that_is_unfit_is_refused(tmp_path, monkeypatch, makefile, message):
    (tmp_path / "makefile").write_text(makefile)
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(EngineError, match=f"{message}.*Set CMDSTAN"):
        toolchain().version()
    assert not cache_folder().exists()


def test_sampling_does_not_change_the_compile_settings(tmp_path, monkeypatch):
    monkeypatch.delenv("STAN_NUM_THREADS", raising=False)
    tools = Toolchain(tmp_path, managed=False)
    before = tools.settings()
    monkeypatch.setenv("STAN_NUM_THREADS", "1")
    assert tools.settings() == before
    monkeypatch.setenv("STAN_THREADS", "true")
    assert tools.settings() != before
