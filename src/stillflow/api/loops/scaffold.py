"""`tf.train.Scaffold`, the ops that start and save a model, and the creators that make sessions from one."""

import abc
import functools
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from stillflow.api import logging
from stillflow.api.default_graph import add_to_collection, get_collection
from stillflow.api.grouping import group
from stillflow.api.loops.manager import SessionManager
from stillflow.api.saving.saver import Saver
from stillflow.api.session import Session
from stillflow.api.summary.nodes import merge_all
from stillflow.api.variables.collections import (
    global_variables,
    global_variables_initializer,
    local_variables_initializer,
    tables_initializer,
)
from stillflow.api.variables.readiness import report_uninitialized_variables
from stillflow.graph.graph import get_default_graph
from stillflow.graph.keys import GraphKeys
from stillflow.graph.operation import Operation


def default_local_init_op() -> Operation:
    return group(local_variables_initializer(), tables_initializer())


DEFAULTS: dict[str, tuple[str, Callable[[], Any]]] = {
    "init_op": (GraphKeys.INIT_OP, global_variables_initializer),
    "ready_op": (GraphKeys.READY_OP, report_uninitialized_variables),
    "ready_for_local_init_op": (
        GraphKeys.READY_FOR_LOCAL_INIT_OP,
        lambda: report_uninitialized_variables(global_variables()),
    ),
    "local_init_op": (GraphKeys.LOCAL_INIT_OP, default_local_init_op),
    "summary_op": (GraphKeys.SUMMARY_OP, merge_all),
    "saver": (GraphKeys.SAVERS, lambda: Saver(sharded=True, allow_empty=True)),
}
"""For each part, the collection that may hold it and what makes it otherwise."""


class Scaffold:
    def __init__(
        self,
        init_op: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[["Scaffold", Session], Any] | None = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        local_init_op: Any = None,
        summary_op: Any = None,
        saver: Any = None,
        copy_from_scaffold: "Scaffold | None" = None,
    ) -> None:
        if copy_from_scaffold is not None and not isinstance(copy_from_scaffold, Scaffold):
            raise TypeError("copy_from_scaffold is not a Scaffold instance.")
        names = (*DEFAULTS, "init_feed_dict", "user_init_fn")
        given = (
            init_op,
            ready_op,
            ready_for_local_init_op,
            local_init_op,
            summary_op,
            saver,
            init_feed_dict,
            init_fn,
        )
        for name, value in zip(names, given, strict=True):
            setattr(
                self, f"_{name}", getattr(copy_from_scaffold, f"_{name}", None) if value is None else value
            )
        initialize = vars(self)["_user_init_fn"]
        self._init_fn = initialize and functools.partial(initialize, self)

    init_op = property(attrgetter("_init_op"))
    init_feed_dict = property(attrgetter("_init_feed_dict"))
    init_fn = property(attrgetter("_init_fn"))
    ready_op = property(attrgetter("_ready_op"))
    ready_for_local_init_op = property(attrgetter("_ready_for_local_init_op"))
    local_init_op = property(attrgetter("_local_init_op"))
    summary_op = property(attrgetter("_summary_op"))
    saver = property(attrgetter("_saver"))
    default_local_init_op = staticmethod(default_local_init_op)

    @staticmethod
    def get_or_default(arg_name: str, collection_key: str, default_constructor: Callable[[], Any]) -> Any:
        found = get_collection(collection_key)
        if len(found) > 1:
            raise RuntimeError(
                f'More than one item in the collection "{collection_key}". '
                f"Say which one to use: tf.train.Scaffold({arg_name}=...)"
            )
        if found:
            return found[0]
        if (made := default_constructor()) is not None:
            add_to_collection(collection_key, made)
        return made

    def finalize(self) -> "Scaffold":
        """Makes the parts that are missing, and closes the graph to new nodes."""
        for name, (key, make) in DEFAULTS.items():
            if getattr(self, name) is None:
                setattr(self, f"_{name}", self.get_or_default(name, key, make))
        self.saver.build()
        get_default_graph().finalize()
        logging.info("Graph was finalized.")
        return self


class SessionCreator(abc.ABC):
    @abc.abstractmethod
    def create_session(self) -> Session: ...


def _manager(scaffold: Scaffold) -> SessionManager:
    scaffold.finalize()
    return SessionManager(scaffold.local_init_op, scaffold.ready_op, scaffold.ready_for_local_init_op)


class ChiefSessionCreator(SessionCreator):
    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
    ) -> None:
        self._scaffold, self._master, self._config = scaffold or Scaffold(), master, config
        self._checkpoint_dir = checkpoint_dir
        self._checkpoint_filename_with_path = checkpoint_filename_with_path

    def create_session(self) -> Session:
        scaffold = self._scaffold
        return _manager(scaffold).prepare_session(
            self._master,
            scaffold.init_op,
            scaffold.saver,
            self._checkpoint_dir,
            self._checkpoint_filename_with_path,
            config=self._config,
            init_feed_dict=scaffold.init_feed_dict,
            init_fn=scaffold.init_fn,
        )


class WorkerSessionCreator(SessionCreator):
    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        max_wait_secs: float = 1800,
    ) -> None:
        self._scaffold, self._master, self._config = scaffold or Scaffold(), master, config
        self._max_wait_secs = max_wait_secs

    def create_session(self) -> Session:
        return _manager(self._scaffold).wait_for_session(self._master, self._config, self._max_wait_secs)
