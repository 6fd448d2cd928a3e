"""Loads the `_pb2` modules that protoc made before 3.19, which today's protobuf refuses to run."""

import ast
import re
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

# Python 2's long integers, in default values, are all that Python 3 cannot parse of these modules.
_LONG_DEFAULT = re.compile(rb"(default_value=-?\d+)L")


def _add_file(serialized_pb: bytes | str) -> Any:
    """The oldest of these modules write the schema's bytes as Python 2's text."""
    from google.protobuf import descriptor_pool

    content = serialized_pb.encode("latin-1") if isinstance(serialized_pb, str) else serialized_pb
    return descriptor_pool.Default().AddSerializedFile(content)


def _schema(statement: ast.stmt) -> ast.expr | None:
    """The serialized schema, if this is the statement that describes the file."""
    if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Call):
        return next((each.value for each in statement.value.keywords if each.arg == "serialized_pb"), None)
    return None


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        """Runs the imports, and makes the rest from the serialized schema, which the rest only repeats."""
        from google.protobuf.internal import builder

        names = vars(module)
        source = _LONG_DEFAULT.sub(rb"\1", self.get_data(self.path))
        for statement in ast.parse(source, self.path).body:
            if schema := _schema(statement):
                content = eval(compile(ast.Expression(schema), self.path, "eval"), names)
                file = names["DESCRIPTOR"] = _add_file(content)
                builder.BuildMessageAndEnumDescriptors(file, names)
                builder.BuildTopDescriptorsAndMessages(file, module.__name__, names)
                return
            exec(compile(ast.Module([statement], []), self.path, "exec"), names)


class OldSchemaFinder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.endswith("_pb2") else None
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        source = spec.loader.get_data(spec.loader.path)
        # protobuf's own descriptor_pb2 has both forms, for its two implementations.
        if b"serialized_pb=" not in source or b"AddSerializedFile" in source:
            return None
        spec.loader = _Loader(name, spec.loader.path)
        return spec
