"""What became of the arguments of functions that are still there.

A key is "module:function", "module:Class" or "module:Class.method". Arguments that only moved, or became
keywords only, need no row: the census has their old order.
"""

import sys
from collections.abc import Callable
from typing import Any

Options = dict[str, Any]
Rule = str | Callable[[Any, Options], Options]
"""An argument's new name, or what makes today's arguments from its value and the other keywords."""


def each(module: str, names: str, value: Any) -> dict[str, Any]:
    return {f"{module}:{name}": value for name in names.split()}


def ignored(names: str) -> dict[str, Rule]:
    """For arguments that changed no result, or none in 2019."""
    return dict.fromkeys(names.split(), lambda value, options: {})


def respelled(name: str, spellings: dict[Any, Any], new_name: str = "") -> dict[str, Rule]:
    def rule(value: Any, options: Options) -> Options:
        is_plain = value is None or isinstance(value, (str, int))
        return {new_name or name: spellings.get(value, value) if is_plain else value}

    return {name: rule}


def unless_none(new_name: str) -> Rule:
    return lambda value, options: {} if value is None else {new_name: value}


def only_as(name: str, harmless: Any) -> dict[str, Rule]:
    """Any other value is passed on, for the function to refuse."""
    return {name: lambda value, options: {} if value is harmless or value == harmless else {name: value}}


def _class_list(classes: Any, options: Options) -> Options:
    return {"classes": sys.modules["numpy"].asarray(classes)}


def _categories(n_values: Any, options: Options) -> Options:
    """One count stood for every column. Programs give it for their one column of labels."""
    if n_values is None or isinstance(n_values, str):
        return {}
    return {"categories": [list(range(count)) for count in sys.modules["numpy"].atleast_1d(n_values)]}


def _frequency(name: str) -> dict[str, Rule]:
    def rule(value: Any, options: Options) -> Options:
        if not isinstance(value, str):
            return {name: value}
        unit = value.lstrip("0123456789")
        return {name: value.removesuffix(unit) + _FREQUENCIES.get(unit, unit)}

    return {name: rule}


_FREQUENCIES = {
    "A": "YE",
    "Y": "YE",
    "Q": "QE",
    "M": "ME",
    "H": "h",
    "T": "min",
    "Min": "min",
    "S": "s",
    "L": "ms",
}
_SEED_IF_SHUFFLED: dict[str, Rule] = {
    "random_state": lambda seed, options: {"random_state": seed if options.get("shuffle") else None}
}
_REFLECTED = {"pad_mode": "reflect"}
_CLASSIFYING_TREES = respelled("max_features", {"auto": "sqrt"})
_REGRESSING_TREES = respelled("max_features", {"auto": 1.0}) | respelled(
    "criterion", {"mse": "squared_error", "mae": "absolute_error"}
)
_STOCHASTIC = (
    {"n_iter": lambda count, options: {"max_iter": count, "tol": None}}
    | respelled("loss", {"log": "log_loss", "squared_loss": "squared_error"})
    | respelled("penalty", {"none": None})
)
_WORD_VECTORS: dict[str, Rule] = {"size": "vector_size", "iter": "epochs"}
_SAVING = ignored("frameon papertype figsize") | {
    "quality": lambda quality, options: {"pil_kwargs": {"quality": quality}}
}
_LOG_SCALES: dict[str, Rule] = {
    f"{old}{axis}": new
    for axis in "xy"
    for old, new in [
        ("base", "base"),
        ("subs", "subs"),
        ("nonpos", "nonpositive"),
        ("linthresh", "linthresh"),
    ]
}
_PLOTS: dict[str, dict[str, Rule]] = {
    "annotate": {"s": "text"},
    "bar": {"left": "x"},
    "barh": {"bottom": "y"},
    "grid": respelled("b", {"on": True, "off": False}, "visible"),
    "hist": {"normed": unless_none("density")},
    "hist2d": {"normed": unless_none("density")},
    "imshow": only_as("shape", None) | only_as("imlim", None),
    "semilogx": _LOG_SCALES,
    "semilogy": _LOG_SCALES,
    "stem": ignored("use_line_collection"),
}

REPLACED: dict[str, dict[str, Rule]] = {
    # A library's own name stands for each of its functions that the census shows to have lost the argument.
    "numpy": {"normed": unless_none("density"), "interpolation": "method"},
    "scipy": {
        "eigvals": "subset_by_index",
        "nyq": lambda half, options: {} if half is None else {"fs": 2 * half},
        "sym_pos": lambda is_positive, options: {"assume_a": "pos"} if is_positive else {},
        "tol": "rtol",
        **ignored("debug turbo"),
    },
    "pandas": {
        "line_terminator": "lineterminator",
        "sheetname": "sheet_name",
        "null_counts": "show_counts",
        "skip_footer": "skipfooter",
        **ignored("convert convert_dtype infer_datetime_format is_copy verbose"),
        **only_as("axis", 0),
        **only_as("downcast", None),
        **only_as("level", None),
        **only_as("squeeze", False),
    },
    "sklearn": {
        "affinity": "metric",
        "base_estimator": "estimator",
        "fit_params": "params",
        "n_iter": "max_iter",
        "force_all_finite": "ensure_all_finite",
        "n_topics": "n_components",
        "n_values": _categories,
        "probas_pred": "y_score",
        "sparse": "sparse_output",
        **ignored("behaviour iid n_jobs precompute_distances presort warn_on_dtype"),
        **only_as("eps", 1e-15),
        **only_as("reorder", False),
        **only_as("categorical_features", "all"),
        **only_as("min_impurity_split", None),
        **only_as("normalize", False),
    },
    "skimage": {
        "as_grey": "as_gray",
        "dynamic_range": "data_range",
        "filter": "filter_name",
        "flatten": "as_gray",
        "max_iter": "max_num_iter",
        "multichannel": lambda has_channels, options: {"channel_axis": -1 if has_channels else None},
        "normalise": "transform_sqrt",
        "seed": "rng",
        "selem": "footprint",
        "visualise": "visualize",
        **respelled("neighbors", {4: 1, 8: None}, "connectivity"),
        **only_as("coordinates", "rc"),
        **only_as("in_place", False),
    },
    "matplotlib": {"b": "visible", **ignored("hold warn")},
    "librosa": {"filename": "path"},
    "gensim": {
        **_WORD_VECTORS,
        "documents": "corpus_iterable",
        "sentences": "corpus_iterable",
        "steps": "epochs",
    },
    "networkx": {"attr_dict": lambda attributes, options: dict(attributes or {})},
    **each("json", "dump dumps load loads", ignored("encoding")),
    "numpy:set_printoptions": {
        # NaN and "nan" once meant no limit.
        "threshold": lambda most, options: {"threshold": sys.maxsize if str(most) == "nan" else most}
    },
    **each("pandas", "DataFrame.resample Series.resample", _frequency("rule")),
    **each("pandas", "date_range", _frequency("freq")),
    "pandas:Series.between": respelled("inclusive", {True: "both", False: "neither"}),
    **each("pandas", "DataFrame.to_excel read_excel", ignored("encoding")),
    "sklearn.cluster:KMeans": respelled("algorithm", {"auto": "lloyd", "full": "lloyd"}),
    **each("sklearn.ensemble", "ExtraTreesClassifier RandomForestClassifier", _CLASSIFYING_TREES),
    **each("sklearn.ensemble", "ExtraTreesRegressor RandomForestRegressor", _REGRESSING_TREES),
    "sklearn.ensemble:GradientBoostingClassifier": respelled("loss", {"deviance": "log_loss"}),
    "sklearn.ensemble:GradientBoostingRegressor": respelled(
        "loss", {"ls": "squared_error", "lad": "absolute_error"}
    ),
    **each("sklearn.linear_model", "SGDClassifier SGDRegressor", _STOCHASTIC),
    **each("sklearn.model_selection", "KFold StratifiedKFold", _SEED_IF_SHUFFLED),
    "sklearn.tree:DecisionTreeClassifier": _CLASSIFYING_TREES,
    "sklearn.tree:DecisionTreeRegressor": _REGRESSING_TREES,
    "sklearn.utils.class_weight:compute_class_weight": {"classes": _class_list},
    **{f"matplotlib.pyplot:{name}": rules for name, rules in _PLOTS.items()},
    **{f"matplotlib.axes:Axes.{name}": rules for name, rules in _PLOTS.items()},
    **each("matplotlib.pyplot", "xscale yscale", _LOG_SCALES),
    **each("matplotlib.axes", "Axes.set_xscale Axes.set_yscale", _LOG_SCALES),
    **each("matplotlib.pyplot", "axes subplot", {"axisbg": "facecolor"}),
    "matplotlib.figure:Figure.add_subplot": {"axisbg": "facecolor"},
    "matplotlib.figure:Figure.savefig": _SAVING,
    "matplotlib.pyplot:savefig": _SAVING,
    "librosa.filters:mel": respelled("norm", {1: "slaney"}),
    **each("gensim.models", "Doc2Vec FastText Word2Vec", _WORD_VECTORS),
    "gensim.models.doc2vec:Doc2Vec": _WORD_VECTORS,
    "gym.envs.registration:register": {"timestep_limit": "max_episode_steps", **ignored("tags")},
}

DEFAULTS: dict[str, Options] = {
    "numpy.linalg:lstsq": {"rcond": -1},
    **each("numpy", "genfromtxt loadtxt", {"encoding": "bytes"}),
    **each("pandas", "DataFrame.pivot_table pivot_table", {"observed": False}),
    "pandas:get_dummies": {"dtype": "uint8"},
    "pandas:Series.to_csv": {"header": False},
    "sklearn.cluster:KMeans": {"n_init": 10},
    "sklearn.cluster:MiniBatchKMeans": {"n_init": 3, "batch_size": 100},
    **each("sklearn.ensemble", "ExtraTreesClassifier ExtraTreesRegressor", {"n_estimators": 10}),
    **each("sklearn.ensemble", "RandomForestClassifier RandomForestRegressor", {"n_estimators": 10}),
    **each("sklearn.linear_model", "ElasticNetCV LassoCV LogisticRegressionCV", {"cv": 3}),
    "sklearn.manifold:MDS": {"n_init": 4, "eps": 0.001},
    **each("sklearn.metrics", "adjusted_mutual_info_score", {"average_method": "max"}),
    **each("sklearn.metrics", "normalized_mutual_info_score", {"average_method": "geometric"}),
    **each("sklearn.metrics.cluster", "adjusted_mutual_info_score", {"average_method": "max"}),
    **each("sklearn.metrics.cluster", "normalized_mutual_info_score", {"average_method": "geometric"}),
    "sklearn.manifold:TSNE": {"init": "random", "learning_rate": 200.0},
    **each("sklearn.model_selection", "GroupKFold KFold StratifiedKFold TimeSeriesSplit", {"n_splits": 3}),
    **each("sklearn.model_selection", "GridSearchCV RandomizedSearchCV", {"cv": 3}),
    **each("sklearn.model_selection", "cross_val_predict cross_val_score cross_validate", {"cv": 3}),
    **each("sklearn.model_selection", "learning_curve permutation_test_score validation_curve", {"cv": 3}),
    **each("sklearn.svm", "NuSVC NuSVR OneClassSVM SVC SVR", {"gamma": "auto"}),
    "skimage.color:label2rgb": {"bg_label": -1},
    "skimage.feature:blob_dog": {"threshold": 2.0},
    "skimage.feature:corner_peaks": {"threshold_rel": 0.1},
    "skimage.segmentation:slic": {"start_label": 0},
    "PIL.Image:Image.resize": {"resample": 0},
    "PIL.ImageOps:scale": {"resample": 0},
    **each("PIL.ImageOps", "fit pad", {"method": 0}),
    **each("librosa", "cqt piptrack", _REFLECTED),
    **each("librosa", "stft", {**_REFLECTED, "dtype": "complex64"}),
    **each("librosa", "istft", {"dtype": "float32"}),
    **each("librosa", "griffinlim", {**_REFLECTED, "dtype": "float32"}),
    **each("librosa.feature", "chroma_stft melspectrogram mfcc poly_features rms", _REFLECTED),
    **each("librosa.feature", "spectral_bandwidth spectral_centroid spectral_contrast", _REFLECTED),
    **each("librosa.feature", "spectral_flatness spectral_rolloff", _REFLECTED),
    "librosa.util:frame": {"frame_length": 2048, "hop_length": 512},
    **each("networkx", "node_link_data node_link_graph", {"edges": "links"}),
    **each("networkx.readwrite.json_graph", "node_link_data node_link_graph", {"edges": "links"}),
}
"""The defaults of 2019, where today's give another result."""
DEFAULTS |= {key.replace(":", ".core:"): row for key, row in DEFAULTS.items() if key.startswith("librosa:")}

WHOLE: dict[str, str] = {
    "math:factorial": "x",
    "random:randint": "a b",
    "random:randrange": "start stop step",
    "random:Random.randint": "_ a b",
    "random:Random.randrange": "_ start stop step",
    **each("numpy", "empty full ones zeros", "shape"),
    "numpy:eye": "N M k",
    "numpy:identity": "n",
    **each("numpy", "geomspace logspace", "_ _ num"),
    "numpy:reshape": "_ newshape",
    "numpy:tile": "_ reps",
    **each("numpy.random", "rand randn", "*"),
    **each("numpy.random", "random random_sample standard_normal", "size"),
    "numpy.random:choice": "_ size",
    **each("numpy.random", "binomial normal randint uniform", "_ _ size"),
    "matplotlib.pyplot:subplot": "*",
    "matplotlib.figure:Figure.add_subplot": "_ *",
    "matplotlib.pyplot:subplots": "nrows ncols",
    "matplotlib.gridspec:GridSpec": "_ nrows ncols",
    **each("cv2", "arrowedLine line rectangle", "_ pt1 pt2 _ thickness"),
    "cv2:circle": "_ center radius _ thickness",
    "cv2:putText": "_ _ org _ _ _ thickness",
    "cv2:resize": "_ dsize",
    **each("cv2", "warpAffine warpPerspective", "_ _ dsize"),
}
"""The arguments, in their order, that took a float for an integer. `_` is another, and `*` all the rest."""

RAGGED = {
    *each("numpy", "append array_split atleast_1d average copy delete expand_dims flip mean ndim", None),
    *each("numpy", "ravel reshape roll size split squeeze sum take transpose unique zeros_like", None),
    *each("numpy", "column_stack concatenate dstack", None),
    *each("numpy.random", "choice permutation", None),
}
"""Functions that took a list of arrays of unlike shapes for an array of objects."""

KEYS = {*REPLACED, *DEFAULTS, *WHOLE, *RAGGED} - {key for key in REPLACED if ":" not in key}
