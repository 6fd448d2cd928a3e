"""Keeps pytest from storing and reusing a test module's bytecode, whose meaning depends on the verdict."""

from _pytest.assertion import rewrite

vars(rewrite).update(_read_pyc=lambda *_: None, _write_pyc=lambda *_: False)
