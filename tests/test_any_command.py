"""`stillflow run` with what is not a Python script."""

import pytest

from tests.programs import ROOT, STILLFLOW, execute, write

OLD = "import tensorflow as tf\nprint tf.VERSION, 7 / 2\n"


def run(folder, *command, **options):
    return execute([*STILLFLOW, "run", *command], folder, **options)


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("go.sh", "python train.py", ["go.sh"]),
        ("go.sh", '#!/bin/sh -e\r\ncd "$(dirname "$0")"\r\n\r\npython $1\r\n', ["go.sh", "train.py"]),
        ("go", "#!/opt/gone/bin/sh\npython2.7 train.py", ["go"]),
        ("go.sh", "export PYTHONPATH=$SOURCES\npython3 train.py", ["sh", "go.sh"]),
        ("Makefile", "all:\n\t@python2 train.py", ["Makefile"]),
        ("Makefile", "all:\n\t@python train.py", ["make", "--no-print-directory"]),
        ("train", f"#!/usr/bin/python2\r\n{OLD}", ["train"]),
        ("main.py", "import os; os.system('python train.py')", ["main.py"]),
        ("unused", "", ["python2", "-c", OLD]),
    ],
)
def test_python_inside_any_command_is_ours(tmp_path, monkeypatch, name, text, command):
    for variable in ("MAKEFLAGS", "MAKELEVEL"):
        monkeypatch.delenv(variable, raising=False)
    write(tmp_path / "train.py", OLD)
    (tmp_path / name).write_text(text, newline="")
    result = run(tmp_path, *command, SOURCES=str(ROOT / "src"))
    assert (result.returncode, result.stdout) == (0, "1.15.5 3\n"), result.stderr


def test_a_script_with_crlf_finds_its_own_folder(tmp_path):
    script = write(tmp_path / "scripts/go.sh", "")
    script.write_bytes(b'dirname "${BASH_SOURCE[0]}"\r\necho $BASH_SOURCE\r\n')
    assert run(tmp_path, "scripts/go.sh").stdout == "scripts\nscripts/go.sh\n"


def test_calling_it_python2_is_evidence(tmp_path):
    write(tmp_path / "half.py", "print(7 / 2)")
    assert run(tmp_path, "sh", "-c", "python2 half.py; python half.py").stdout == "3\n3.5\n"


def test_python2_code_can_start_a_script_as_python3(tmp_path):
    write(tmp_path / "half.py", "print(7 / 2)")
    write(tmp_path / "main.py", "import os\nos.system('python half.py; python3 half.py'); print 'done'")
    assert run(tmp_path, "main.py").stdout == "3\n3.5\ndone\n"


def test_the_exit_status_is_the_commands(tmp_path):
    assert run(tmp_path, "sh", "-c", "exit 7").returncode == 7
    missing = run(tmp_path, "train.sh")
    assert missing.returncode == 127 and "train.sh is no file here" in missing.stderr


def test_a_pipe_ends_its_writer_quietly(tmp_path):
    assert run(tmp_path, "sh", "-c", "yes | head -n 1").stderr == ""


@pytest.mark.parametrize("arguments", [[], ["tests/test_model.py::test_half"]])
def test_pytest_sees_translated_python2(tmp_path, arguments):
    write(tmp_path / "model.py", "def half(n):\n    print 'halving'\n    return n / 2")
    tests = "import model\ndef test_half():\n    assert model.half(7) == 9 / 3 - 1 / 2\n"
    write(tmp_path / "tests/test_model.py", tests + "def test_wrong():\n    x = 7 / 2\n    assert x == 4")
    report = run(tmp_path, "-m", "pytest", "-q", *arguments).stdout
    assert "1 passed" in report
    assert arguments or "assert 3 == 4" in report


@pytest.mark.parametrize("tool", [["pdb", "-c", "continue", "-c", "quit"], ["cProfile", "-o", "times"]])
def test_a_debugger_and_a_profiler_do_too(tmp_path, tool):
    write(tmp_path / "train.py", OLD)
    assert "1.15.5 3\n" in run(tmp_path, "-m", *tool, "train.py").stdout
