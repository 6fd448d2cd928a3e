"""Evaluates a file of tests/data/old_libraries, in which each expression is a case.

`python old_answers.py CASES` prints the answers. `python old_answers.py CASES PYTHON...` records them beside
the cases: each from the first Python that has one. Name one with the libraries of 2019, then of 2017.
"""

import ast
import json
import numbers
import os
import subprocess
import sys
import tempfile
import traceback
import warnings


def plain(value):
    if hasattr(value, "iloc"):
        columns = [value] if value.ndim == 1 else [value.iloc[:, at] for at in range(value.shape[1])]
        return plain([[list(axis) for axis in value.axes], [[str(x.dtype), *x] for x in columns]])
    if hasattr(value, "toarray"):
        return [type(value).__name__, plain(value.toarray())]
    if getattr(value, "ndim", 0):
        return [str(value.dtype), plain(value.tolist())]
    if hasattr(value, "item"):
        return plain(value.item())
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, numbers.Real) and value == value:
        return float(f"{value:.7g}") if isinstance(value, float) else value
    return value if value is None or isinstance(value, str) else str(value)


def answers(path):
    with open(path, encoding="utf-8") as file:
        source = file.read()
    found, names = {}, {"__name__": "cases", "__file__": path}
    for statement in ast.parse(source).body:
        line = source.splitlines()[statement.lineno - 1]
        try:
            if isinstance(statement, ast.Expr):
                found[line] = plain(eval(compile(ast.Expression(statement.value), path, "eval"), names))
            else:
                module = ast.parse("")
                module.body = [statement]
                exec(compile(module, path, "exec"), names)
        except Exception as error:
            print(f"{line}\n    {traceback.format_exception_only(type(error), error)[-1]}", file=sys.stderr)
    return found


def record(path, pythons):
    found = {}
    for python in reversed(pythons):
        found.update(json.loads(subprocess.check_output([python, __file__, path], stderr=subprocess.DEVNULL)))
    with open(path, encoding="utf-8") as file:
        lines = file.read().splitlines()
    cases = [
        lines[each.lineno - 1] for each in ast.parse("\n".join(lines)).body if isinstance(each, ast.Expr)
    ]
    failing = [line for line in cases if line not in found]
    if failing:
        raise SystemExit("These fail on every Python:\n" + "\n".join(failing))
    rows = [f"{json.dumps(line)}:{json.dumps(found[line], separators=(',', ':'))}" for line in cases]
    with open(os.path.splitext(path)[0] + ".json", "w", encoding="utf-8") as file:
        file.write("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    cases_path = os.path.abspath(sys.argv[1])
    if sys.argv[2:]:
        record(cases_path, sys.argv[2:])
    else:
        warnings.simplefilter("ignore")
        os.environ["MPLBACKEND"] = "agg"
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            print(json.dumps(answers(cases_path)))
