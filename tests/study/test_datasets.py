import hashlib
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from tsuga.errors import TsugaError
from tsuga.study import datasets
from tsuga.study.datasets import case_study_file, simulated_survey

CONTENT = b"died,n\n1,4\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A file on a loopback server, pinned as the case study's, and its address."""
    file = tmp_path / "served.csv"
    file.write_bytes(CONTENT)
    monkeypatch.setattr(datasets, "CASE_STUDY_SHA256", hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield file, f"http://127.0.0.1:{server.server_port}/served.csv"
        server.shutdown()


def test_the_bundled_survey_is_the_one_in_the_data_folder():
    assert simulated_survey().samefile(Path(__file__).parents[2] / "data/simulated_survey.csv")


def test_the_pinned_checksum_is_the_real_files(public_data):
    content = (public_data / "treedata.csv").read_bytes()
    assert hashlib.sha256(content).hexdigest() == datasets.CASE_STUDY_SHA256


def test_the_file_is_downloaded_once(served, tmp_path):
    file, url = served
    folder = tmp_path / "My Field Data" / "é"
    assert case_study_file(url, folder).read_bytes() == CONTENT
    file.unlink()
    assert case_study_file(url, folder) == folder / "treedata.csv"


@pytest.mark.parametrize(
    ("spoil", "cause"), [(lambda file: file.write_text("other"), "SHA256"), (Path.unlink, "404")]
)
def test_a_bad_download_leaves_nothing(served, tmp_path, spoil, cause):
    file, url = served
    spoil(file)
    with pytest.raises(TsugaError, match=f"(?s){cause}.*DATA="):
        case_study_file(url, tmp_path / "data")
    assert not list((tmp_path / "data").iterdir())


def test_without_a_network_it_says_how_to_supply_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(TsugaError, match="make case-study DATA="):
            case_study_file(f"http://127.0.0.1:{deaf.getsockname()[1]}/x.csv", tmp_path)


def test_an_edited_copy_is_not_overwritten(served, tmp_path):
    edited = tmp_path / "treedata.csv"
    edited.write_text("my corrections")
    with pytest.raises(TsugaError, match="differs from the published file"):
        case_study_file(served[1], tmp_path)
    assert edited.read_text() == "my corrections"
