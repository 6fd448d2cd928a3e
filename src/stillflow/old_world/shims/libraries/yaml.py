"""PyYAML 5, which needed no loader named. Its default builds no arbitrary objects today."""

from typing import Any

import yaml


def load(stream: Any, Loader: Any = None) -> Any:
    return yaml.load(stream, Loader or yaml.FullLoader)


def load_all(stream: Any, Loader: Any = None) -> Any:
    return yaml.load_all(stream, Loader or yaml.FullLoader)
