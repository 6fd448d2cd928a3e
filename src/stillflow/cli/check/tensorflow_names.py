"""Whether Stillflow has a name below `tensorflow`."""

import functools
import importlib
import importlib.util
from types import ModuleType

from stillflow.api import modes


@functools.cache
def lacking(module: str, attributes: tuple[str, ...]) -> str | None:
    """Why a name below `tensorflow` cannot be used, if it cannot. Only Stillflow itself is imported."""
    path = module
    try:
        found = importlib.import_module(module)
        for attribute in attributes:
            # What lies below any other object, such as a flag's value, is the program's to create.
            if not isinstance(found, (ModuleType, type)):
                break
            path = f"{path}.{attribute}"
            if (
                not hasattr(found, attribute)
                and hasattr(found, "__path__")
                and importlib.util.find_spec(path)
            ):
                found = importlib.import_module(path)
            else:
                found = getattr(found, attribute)
    except (AttributeError, ImportError) as error:
        advice = str(error).partition(". ")[2]
        return f"{path} is not in Stillflow. {advice}".strip(". ")
    return f"{path} is not supported by Stillflow" if isinstance(found, modes.Refusal) else None
