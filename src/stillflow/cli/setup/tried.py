"""The releases of libraries that work on Stillflow. Each has a program in libraries/."""

from typing import NamedTuple


class Tried(NamedTuple):
    module: str
    versions: tuple[str, ...]
    """The first is for a project that does not say which it wants.

    Keras 2.3 is not first: it came out in TensorFlow 1's last month, and renamed what earlier code reads.
    """


def _tried(module: str, *versions: str) -> Tried:
    return Tried(module, versions)


TRIED = {
    "adanet": _tried("adanet", "0.8.0"),
    "baselines": _tried("baselines", "0.1.5"),
    "bert-tensorflow": _tried("bert", "1.0.1"),
    "bert4keras": _tried("bert4keras", "0.7.7"),
    "cleverhans": _tried("cleverhans", "3.0.1"),
    "deepchem": _tried("deepchem", "2.2.1.dev54"),
    "deepctr": _tried("deepctr", "0.8.2"),
    "deepxde": _tried("deepxde", "0.7.0", "1.15.0"),
    "dm-sonnet": _tried("sonnet", "1.36"),
    "dopamine-rl": _tried("dopamine", "3.0.1"),
    "edward": _tried("edward", "1.3.5"),
    "efficientnet": _tried("efficientnet", "1.1.1"),
    "foolbox": _tried("foolbox", "2.3.0"),
    "gpflow": _tried("gpflow", "1.5.1"),
    "graph-nets": _tried("graph_nets", "1.0.5"),
    "innvestigate": _tried("innvestigate", "1.0.9"),
    "kashgari": _tried("kashgari", "1.1.5"),
    "keras": _tried("keras", "2.2.4", "2.3.1", "2.1.6", "2.0.8"),
    "keras-bert": _tried("keras_bert", "0.81.0"),
    "keras-rl": _tried("rl", "0.4.2"),
    "keras-tcn": _tried("tcn", "3.1.0"),
    "keras-vis": _tried("vis", "0.4.1"),
    "kfac": _tried("kfac", "0.2.0"),
    "lucid": _tried("lucid", "0.3.8"),
    "magenta": _tried("magenta", "1.1.7"),
    "mesh-tensorflow": _tried("mesh_tensorflow", "0.1.4"),
    "opennmt-tf": _tried("opennmt", "1.25.3"),
    "prettytensor": _tried("prettytensor", "0.7.4"),
    "segmentation-models": _tried("segmentation_models", "1.0.1"),
    "shap": _tried("shap", "0.46.0"),
    "spektral": _tried("spektral", "0.1.0"),
    "stable-baselines": _tried("stable_baselines", "2.10.2"),
    "tensor2tensor": _tried("tensor2tensor", "1.14.1"),
    "tensorflow-datasets": _tried("tensorflow_datasets", "1.2.0"),
    "tensorflow-gan": _tried("tensorflow_gan", "2.0.0"),
    "tensorflow-hub": _tried("tensorflow_hub", "0.12.0"),
    "tensorflow-model-optimization": _tried("tensorflow_model_optimization", "0.1.3"),
    "tensorflow-object-detection-api": _tried("object_detection", "0.1.1"),
    "tensorflow-privacy": _tried("tensorflow_privacy", "0.2.2"),
    "tensorflow-probability": _tried("tensorflow_probability", "0.8.0", "0.7.0", "0.6.0", "0.5.0"),
    "tensorflow-ranking": _tried("tensorflow_ranking", "0.1.6"),
    "tensorforce": _tried("tensorforce", "0.5.2", "0.4.4"),
    "tensorlayer": _tried("tensorlayer", "1.11.1"),
    "tensorpack": _tried("tensorpack", "0.11"),
    "texar": _tried("texar", "0.2.4"),
    "tf-slim": _tried("tf_slim", "1.1.0"),
    "tf2onnx": _tried("tf2onnx", "1.16.1"),
    "tflearn": _tried("tflearn", "0.3.2", "0.5.0"),
    "trfl": _tried("trfl", "1.1.0"),
}
