from stillflow.public import (
    COMPILER_VERSION,
    GIT_VERSION,
    GRAPH_DEF_VERSION,
    GRAPH_DEF_VERSION_MIN_CONSUMER,
    GRAPH_DEF_VERSION_MIN_PRODUCER,
    _lazy,
)

__path__: list[str] = []
__getattr__, __dir__ = _lazy.submodules(__name__)
