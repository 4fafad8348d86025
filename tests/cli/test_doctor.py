import shutil

import pytest

from tsuga.cli.main import main
from tsuga.cmdstan.toolchain import locate, toolchain


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("TSUGA_CACHE", str(tmp_path / "cache"))


def doctor(capsys):
    return main(["doctor"]), capsys.readouterr().out


def test_a_working_toolchain_is_described(capsys):
    tools = toolchain()
    status, report = doctor(capsys)
    assert status == 0, report
    assert f"{tools.version()} at {tools.home}" in report
    assert "ok    compiler" in report


def test_a_first_use_is_no_fault_and_installs_nothing(empty_cache, capsys):
    status, report = doctor(capsys)
    assert status == 0
    assert "not installed yet" in report
    assert locate().awaits_install


def test_too_little_disk_is_a_fault(empty_cache, tmp_path, monkeypatch, capsys):
    usage = shutil.disk_usage(tmp_path)._replace(free=5e8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    status, report = doctor(capsys)
    assert status == 1
    assert "0.50 GB free and needs" in report


def test_a_wrong_cmdstan_is_a_fault(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    status, report = doctor(capsys)
    assert status == 1
    assert f"FAULT CmdStan   {tmp_path} holds no CmdStan" in report


@pytest.mark.parametrize(
    ("makefile", "cause"),
    [("%: %.hpp ; ./absent++", "absent++"), ("$(error no Stan Math)", "no Stan Math")],
)
def test_a_broken_compiler_is_a_fault(tmp_path, monkeypatch, capsys, makefile, cause):
    (tmp_path / "makefile").write_text(f"CMDSTAN_VERSION := 2.39.0\n{makefile}\n")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/stanc").symlink_to(toolchain().stanc)
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    status, report = doctor(capsys)
    assert status == 1
    assert cause in report.partition("FAULT compiler")[2]
