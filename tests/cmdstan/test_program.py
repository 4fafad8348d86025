import pickle

import pytest

from tsuga.cmdstan import program as module
from tsuga.cmdstan.program import Program, read_program
from tsuga.errors import InputError


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def test_includes_are_found_beside_the_program_and_then_among_ours(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "STAN", tmp_path / "ours")
    write(tmp_path / "ours/a.stan", "our a")
    write(tmp_path / "ours/b.stan", "our b")
    write(tmp_path / "é/a.stan", "\ufeffown a")
    write(tmp_path / "é/my parts/c.stan", "c\n#include a.stan")
    file = write(
        tmp_path / "é/m.stan", '#include a.stan\n#include <b.stan>\n#include "my parts/c.stan"'
    )
    assert read_program(file) == Program("m", "own a\nour b\nc\nown a")


def test_an_include_in_a_comment_or_a_string_is_left_alone(tmp_path):
    text = '// #include a\n/*\n#include b\n*/ model { print("#include c"); }'
    assert read_program(write(tmp_path / "m.stan", text)).source == text


def test_a_program_can_be_sent_to_a_worker(tmp_path):
    program = read_program(write(tmp_path / "m.stan", "model {}"), "mine", optimise=True)
    assert pickle.loads(pickle.dumps(program)) in {Program("mine", "model {}", True)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#include absent.stan\n", "absent.stan, which is not beside"),
        ("#include bad.stan\n", "recursively"),
        ("#include ../folder/bad.stan\n", "recursively"),
    ],
)
def test_a_faulty_include_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_program(write(tmp_path / "folder/bad.stan", text))


def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no Stan program at .*absent\.stan"):
        read_program(tmp_path / "absent.stan")
