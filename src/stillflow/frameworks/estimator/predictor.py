"""`tf.contrib.predictor`: a trained model as a function from arrays to arrays."""

from collections.abc import Callable, Mapping
from typing import Any

from stillflow.api.loops.scaffold import ChiefSessionCreator
from stillflow.api.saved_model import constants
from stillflow.api.saved_model.loader import load
from stillflow.api.saved_model.signatures import get_tensor_from_tensor_info
from stillflow.api.session import Session
from stillflow.api.variables.global_step import get_or_create_global_step
from stillflow.frameworks.estimator.estimator import Estimator
from stillflow.frameworks.estimator.exporting import signatures_for
from stillflow.frameworks.estimator.spec import ModeKeys
from stillflow.graph.graph import Graph


class Predictor:
    def __init__(self, session: Session, feed_tensors: dict[str, Any], fetch_tensors: dict[str, Any]) -> None:
        self.session, self.graph = session, session.graph
        self.feed_tensors, self.fetch_tensors = feed_tensors, fetch_tensors

    def __repr__(self) -> str:
        return f"Predictor with feed tensors {self.feed_tensors} and fetch_tensors {self.fetch_tensors}"

    def __call__(self, input_dict: Mapping[str, Any]) -> dict[str, Any]:
        if unexpected := input_dict.keys() - self.feed_tensors.keys():
            raise ValueError(
                f"Got unexpected keys in input_dict: {unexpected}\nexpected: {set(self.feed_tensors)}"
            )
        feeds = {self.feed_tensors[key]: value for key, value in input_dict.items() if value is not None}
        return self.session.run(self.fetch_tensors, feeds)


def _chosen(signatures: Mapping[str, Any], key: str | None) -> Any:
    if (key := key or constants.DEFAULT_SERVING_SIGNATURE_DEF_KEY) not in signatures:
        raise ValueError(f'Got signature_def_key "{key}". Available signatures are {sorted(signatures)}.')
    return signatures[key]


def _of_signature(session: Session, signature: Any) -> Predictor:
    feeds, fetches = (
        {key: get_tensor_from_tensor_info(info, session.graph) for key, info in side.items()}
        for side in (signature.inputs, signature.outputs)
    )
    return Predictor(session, feeds, fetches)


def from_saved_model(
    export_dir: Any,
    signature_def_key: str | None = None,
    signature_def: Any = None,
    input_names: Mapping[str, str] | None = None,
    output_names: Mapping[str, str] | None = None,
    tags: str | None = None,
    graph: Graph | None = None,
    config: Any = None,
) -> Predictor:
    choices = [choice for choice in (signature_def_key, signature_def, input_names) if choice is not None]
    if len(choices) > 1 or (input_names is None) != (output_names is None):
        raise ValueError(
            "Give at most one of signature_def_key, signature_def, and input_names with output_names."
        )
    with (graph or Graph()).as_default() as graph:
        session = Session(config=config)
        meta = load(session, [tag.strip() for tag in (tags or constants.SERVING).split(",")], export_dir)
    if input_names is None or output_names is None:
        return _of_signature(session, signature_def or _chosen(meta.signature_def, signature_def_key))
    feeds, fetches = (
        {key: graph.get_tensor_by_name(name) for key, name in names.items()}
        for names in (input_names, output_names)
    )
    return Predictor(session, feeds, fetches)


def from_estimator(
    estimator: Estimator,
    serving_input_receiver_fn: Callable[[], Any],
    output_key: str | None = None,
    graph: Graph | None = None,
    config: Any = None,
) -> Predictor:
    with (graph or Graph()).as_default():
        get_or_create_global_step()
        receiver = serving_input_receiver_fn()
        spec = estimator.model_fn(receiver.features, None, ModeKeys.PREDICT, estimator.config)
        signature = _chosen(signatures_for(receiver, spec.export_outputs), output_key)
        return _of_signature(
            ChiefSessionCreator(spec.scaffold, "", config, estimator.model_dir).create_session(), signature
        )
