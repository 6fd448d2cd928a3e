"""Everything that old code gets back. A target is "module:name", and `.x` is a module of this package."""

from typing import NamedTuple


class Shims(NamedTuple):
    modules: dict[str, str]
    """Modules that are gone, each with the modules that hold its names now, separated by spaces."""
    removed: dict[str, str]
    """Names that are gone. A row counts only if the installed module lacks the name."""
    changed: dict[str, str]
    """Functions that no longer accept, or give, what they did."""


def rows(module: str, source: str, names: str) -> dict[str, str]:
    """Rows for names of `module` that are found in `source`. "old=new" marks one that was renamed."""
    pairs = (entry.partition("=") for entry in names.split())
    return {f"{module}.{old}": f"{source}:{new or old}" for old, _, new in pairs}


_ABSTRACT_CLASSES = """
    Awaitable Callable Collection Container Generator Hashable ItemsView Iterable Iterator KeysView Mapping
    MappingView MutableMapping MutableSequence MutableSet Reversible Sequence Set Sized ValuesView
"""
_NUMPY_SPELLINGS = """
    NaN=nan NAN=nan Inf=inf Infinity=inf infty=inf PINF=inf float_=float64 complex_=complex128
    cfloat=complex128 longfloat=longdouble string_=bytes_ unicode_=str_ bool8=bool_ int0=intp uint0=uintp
    product=prod cumproduct=cumprod alltrue=all sometrue=any round_=round rank=ndim mat=asmatrix
    row_stack=vstack trapz=trapezoid issubsctype=issubdtype typeDict=sctypeDict
"""
_NUMPY_IN_SCIPY = """
    absolute arange argmax argsort around array asarray ceil concatenate cos diag dot exp eye float32 float64
    floor hamming hanning hstack inf isnan linspace log log10 log2 maximum mean minimum nan newaxis ones pi
    random shape sin sqrt std sum tile vstack where zeros
"""
_BINARY_UFUNCS = """
    add arctan2 bitwise_and bitwise_or bitwise_xor copysign divide divmod equal floor_divide fmax fmin fmod
    greater greater_equal heaviside hypot left_shift less less_equal logaddexp logaddexp2 maximum minimum mod
    multiply nextafter not_equal power remainder right_shift subtract true_divide
"""
_TRANSFORMS = "fft fft2 fftn ifft ifft2 ifftn rfft rfft2 rfftn irfft irfft2 irfftn"
_WINDOWS = "bartlett blackman blackmanharris boxcar gaussian hamming hann hanning=hann kaiser triang tukey"

OLD_LIBRARIES = Shims(
    modules={
        "imp": ".imp",
        "scipy.misc": ".images scipy.special",
        "scipy.ndimage.filters": "scipy.ndimage",
        "scipy.ndimage.interpolation": "scipy.ndimage",
        "scipy.ndimage.measurements": "scipy.ndimage",
        "scipy.ndimage.morphology": "scipy.ndimage",
        "scipy.sparse.linalg.eigen": "scipy.sparse.linalg",
        "scipy.sparse.linalg.eigen.arpack": "scipy.sparse.linalg",
        "scipy.stats.stats": "scipy.stats",
        "sklearn.cross_validation": ".cross_validation sklearn.model_selection",
        "sklearn.datasets.samples_generator": "sklearn.datasets",
        "sklearn.externals.joblib": "joblib",
        "sklearn.externals.six": "six",
        "sklearn.externals.six.moves": "six.moves",
        "sklearn.grid_search": "sklearn.model_selection",
        "sklearn.learning_curve": "sklearn.model_selection",
        "sklearn.metrics.classification": "sklearn.metrics",
        "sklearn.metrics.ranking": "sklearn.metrics",
        "sklearn.preprocessing.data": "sklearn.preprocessing",
        "sklearn.utils.linear_assignment_": ".functions",
        "dicom": "pydicom",
    },
    removed={
        **rows("collections", "collections.abc", _ABSTRACT_CLASSES),
        **rows("time", "time", "clock=perf_counter"),
        **rows("fractions", "math", "gcd"),
        **rows("base64", "base64", "encodestring=encodebytes decodestring=decodebytes"),
        **rows("inspect", ".functions", "getargspec"),
        **rows("numpy", "builtins", "alen=len complex float int object str unicode=str"),
        **rows("numpy", "numpy", _NUMPY_SPELLINGS),
        **rows("numpy", "numpy.exceptions", "AxisError ComplexWarning RankWarning VisibleDeprecationWarning"),
        **rows("numpy", ".arrays", "NINF asfarray asscalar cast in1d math warnings"),
        **rows("numpy.lib", "numpy", "pad"),
        **rows("scipy", "numpy", _NUMPY_IN_SCIPY + " interp"),
        **rows(
            "scipy.integrate",
            "scipy.integrate",
            "simps=simpson trapz=trapezoid cumtrapz=cumulative_trapezoid",
        ),
        **rows("scipy.ndimage", ".images", "imread"),
        **rows("scipy.signal", "scipy.signal.windows", _WINDOWS),
        **rows("PIL.Image", "PIL.Image", "ANTIALIAS=LANCZOS LINEAR=BILINEAR CUBIC=BICUBIC"),
        **rows("pydicom", "pydicom", "read_file=dcmread write_file=dcmwrite"),
        **rows("dicom", "pydicom", "read_file=dcmread write_file=dcmwrite"),
        **rows("networkx", "networkx", "from_numpy_matrix=from_numpy_array to_numpy_matrix=to_numpy_array"),
        **rows(
            "networkx",
            "networkx",
            "from_scipy_sparse_matrix=from_scipy_sparse_array adj_matrix=adjacency_matrix",
        ),
        **rows("skimage.measure", "skimage.metrics", "compare_psnr=peak_signal_noise_ratio"),
        **rows("skimage.measure", "skimage.metrics", "compare_mse=mean_squared_error"),
        **rows("skimage.measure", ".functions", "compare_ssim"),
    },
    changed={
        **rows("numpy", ".arrays", "array asarray fromstring hstack linspace save shape stack vstack"),
        **rows("numpy", ".arrays", "reshape"),
        **rows("numpy", "stillflow.formats.numpy_files", "load"),
        **rows("numpy", ".promotion", _BINARY_UFUNCS + " clip where"),
        **rows("numpy.fft", ".promotion", _TRANSFORMS),
        **rows("json", ".functions", "dump=dump_json dumps=json_text"),
        **rows("random", ".functions", "sample"),
        **rows("re", ".functions", "split"),
        **rows("sklearn.manifold", ".keywords", "TSNE"),
        **rows("sklearn.preprocessing", ".keywords", "OneHotEncoder"),
        **rows("yaml", ".functions", "load=load_yaml"),
    },
)

MEMBERS = {
    "numpy:ndarray.tostring": ".arrays:tostring",
    "numpy:generic.tostring": ".arrays:tostring",
    "numpy:ndarray.__float__": ".arrays:as_float",
    "numpy:ndarray.__int__": ".arrays:as_int",
    "numpy:ndarray.clip": ".promotion:clip",
    "numpy:ndarray.ptp": "numpy:ptp",
    "numpy:ndarray.itemset": ".arrays:itemset",
    "h5py:AttributeManager.__getitem__": ".functions:attribute_value",
    "h5py:Dataset.value": ".functions:whole_dataset",
    "matplotlib:RcParams.__setitem__": ".functions:set_plot_setting",
    "matplotlib:RcParams.update": ".functions:update_plot_settings",
    "pandas:DataFrame.as_matrix": ".functions:as_matrix",
    "pandas:Series.as_matrix": ".functions:as_matrix",
    "pandas:DataFrame.iteritems": "pandas:DataFrame.items",
    "pandas:Series.iteritems": "pandas:Series.items",
    "threading:Thread.isAlive": "threading:Thread.is_alive",
}
"""Methods and properties that are gone from a class."""

ON_IMPORT = {"numpy:set_printoptions": ".operators:restore_promotion .printing:restore_printing"}
"""Functions to call once, when a module has been loaded as far as a name."""
