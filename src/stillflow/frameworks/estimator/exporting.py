"""Writes a model function's prediction graph as a SavedModel in a folder named for the time."""

import os
import time
from collections.abc import Mapping
from typing import Any

from stillflow.api import logging
from stillflow.api.default_graph import get_collection
from stillflow.api.loops.scaffold import default_local_init_op
from stillflow.api.saved_model import constants
from stillflow.api.saved_model.builder import SavedModelBuilder
from stillflow.api.saving.saver import Saver
from stillflow.api.session import Session
from stillflow.base import errors, files
from stillflow.frameworks.estimator.spec import EstimatorSpec
from stillflow.graph.keys import GraphKeys


def signatures_for(receiver: Any, outputs: Mapping[str, Any]) -> dict[str, Any]:
    """Every pairing of inputs and outputs that can be served."""
    alternatives = receiver.receiver_tensors_alternatives or {}
    groups = {"": receiver.receiver_tensors} | {f"{name}:": inputs for name, inputs in alternatives.items()}
    made = {}
    for prefix, inputs in groups.items():
        for key, output in outputs.items():
            try:
                made[f"{prefix}{key}"] = output.as_signature_def(inputs)
            except ValueError as error:
                logging.info("The signature '%s%s' is left out of the export: %s", prefix, key, error)
    if constants.DEFAULT_SERVING_SIGNATURE_DEF_KEY not in made:
        logging.warning("Export includes no default signature! It has only %s.", sorted(made))
    return made


def versions_in(base: str) -> list[int]:
    """The exports in `base`, oldest first."""
    names = (name.rstrip("/") for name in files.listdir(base))
    return sorted(int(name) for name in names if len(name) == 10 and name.isdecimal())


def _publish(draft: str, base: str) -> str:
    """Servers watch for numbered folders, and exporters delete older ones, so all is on the disk first."""
    for folder, _, names in files.walk(draft, topdown=False):
        for name in [*names, ""]:
            files.sync(os.path.join(folder, name))
    version = max([int(time.time()), *(number + 1 for number in versions_in(base))])
    files.rename(draft, final := os.path.join(base, str(version)))
    files.sync(base)
    return final


def write_saved_model(
    sess: Session,
    spec: EstimatorSpec,
    receiver: Any,
    checkpoint: str,
    base: str,
    assets_extra: Mapping[str, Any] | None,
    as_text: bool,
    strip_default_attrs: bool,
) -> str:
    main_op = spec.scaffold.local_init_op or default_local_init_op()
    saver = spec.scaffold.saver or Saver(sharded=True)
    try:
        saver.restore(sess, checkpoint)
    except errors.NotFoundError as error:
        raise ValueError(f"Could not load all requested variables from checkpoint. {error.message}") from None
    files.makedirs(base)
    draft = files.temporary_name(os.path.join(base, ""))
    try:
        builder = SavedModelBuilder(draft)
        builder.add_meta_graph_and_variables(
            sess,
            [constants.SERVING],
            signatures_for(receiver, spec.export_outputs),
            get_collection(GraphKeys.ASSET_FILEPATHS),
            main_op=main_op,
            strip_default_attrs=strip_default_attrs,
            saver=saver,
        )
        builder.save(as_text)
        for name, source in (assets_extra or {}).items():
            target = os.path.join(draft, "assets.extra", files.as_path(name))
            files.makedirs(os.path.dirname(target))
            files.copy(source, target)
        return _publish(draft, base)
    finally:
        if files.exists(draft):
            files.rmtree(draft)
