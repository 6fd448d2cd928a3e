"""Compile protos/ into the descriptor set that the package ships."""

import pathlib
import sys
from importlib import resources

from grpc_tools import protoc

ROOT = pathlib.Path(__file__).parents[1]
sources = sorted(path.relative_to(ROOT / "protos").as_posix() for path in ROOT.glob("protos/**/*.proto"))
arguments = [
    f"--proto_path={ROOT / 'protos'}",
    f"--proto_path={resources.files('grpc_tools') / '_proto'}",
    f"--descriptor_set_out={ROOT / 'src/stillflow/base/schemas.binpb'}",
]
sys.exit(protoc.main(["protoc", *arguments, *sources]))
