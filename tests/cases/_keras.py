import json

import numpy as np

from tests.harness import normal


def fill_weights(model):
    """The same values wherever it runs. Variances stay positive."""
    values = [normal(*w.shape.as_list(), seed=index) / 2 for index, w in enumerate(model.weights)]
    model.set_weights([abs(x) if "variance" in w.name else x for w, x in zip(model.weights, values)])
    return model


def described(weights):
    return [f"{weight.name} {weight.shape.as_list()}" for weight in weights]


def plain(config):
    return json.loads(json.dumps(config, default=lambda value: np.asarray(value).tolist()))


def single(values):
    """Numbers of any type, for comparison within float32's tolerance."""
    if isinstance(values, dict):
        return {key: single(value) for key, value in values.items()}
    return np.asarray(values, "float32")
