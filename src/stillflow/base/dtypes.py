"""Element types, and their relation to NumPy's."""

import builtins
from typing import Any

import ml_dtypes
import numpy as np

_REF_OFFSET = 100


def _quantized(name: str, storage: type) -> np.dtype:
    return np.dtype([(name, storage)])


# DataType enum value -> name and NumPy type. Strings are object arrays of bytes.
_TABLE: dict[int, tuple[str, Any]] = {
    1: ("float32", np.float32),
    2: ("float64", np.float64),
    3: ("int32", np.int32),
    4: ("uint8", np.uint8),
    5: ("int16", np.int16),
    6: ("int8", np.int8),
    7: ("string", object),
    8: ("complex64", np.complex64),
    9: ("int64", np.int64),
    10: ("bool", np.bool_),
    11: ("qint8", _quantized("qint8", np.int8)),
    12: ("quint8", _quantized("quint8", np.uint8)),
    13: ("qint32", _quantized("qint32", np.int32)),
    14: ("bfloat16", ml_dtypes.bfloat16),
    15: ("qint16", _quantized("qint16", np.int16)),
    16: ("quint16", _quantized("quint16", np.uint16)),
    17: ("uint16", np.uint16),
    18: ("complex128", np.complex128),
    19: ("float16", np.float16),
    20: ("resource", object),
    21: ("variant", object),
    22: ("uint32", np.uint32),
    23: ("uint64", np.uint64),
}
_INSTANCES: dict[int, "DType"] = {}


class DType:
    """A tensor's element type. There is one instance per type, so `is` compares them."""

    as_datatype_enum: int
    name: str
    as_numpy_dtype: Any
    numpy: np.dtype
    base_dtype: "DType"
    is_ref: builtins.bool

    def __new__(cls, type_enum: int) -> "DType":
        if type_enum not in _INSTANCES:
            is_ref = type_enum > _REF_OFFSET
            base = type_enum - _REF_OFFSET * is_ref
            if base not in _TABLE:
                raise TypeError(f"type_enum is not a valid DataType: {type_enum}")
            self = _INSTANCES[type_enum] = super().__new__(cls)
            name, self.as_numpy_dtype = _TABLE[base]
            self.as_datatype_enum, self.is_ref = type_enum, is_ref
            self.name = name + "_ref" * is_ref
            self.numpy = np.dtype(self.as_numpy_dtype)
            self.base_dtype = DType(base)
        return _INSTANCES[type_enum]

    @property
    def as_ref(self) -> "DType":
        return DType(self.base_dtype.as_datatype_enum + _REF_OFFSET)

    @property
    def real_dtype(self) -> "DType":
        return {complex64: float32, complex128: float64}.get(self.base_dtype, self)

    @property
    def is_bool(self) -> builtins.bool:
        return self.base_dtype is bool

    @property
    def is_integer(self) -> builtins.bool:
        return self.numpy.kind in "iu"

    @property
    def is_unsigned(self) -> builtins.bool:
        return self.numpy.kind == "u"

    @property
    def is_floating(self) -> builtins.bool:
        return self.numpy.kind == "f" or self.base_dtype is bfloat16

    @property
    def is_complex(self) -> builtins.bool:
        return self.numpy.kind == "c"

    @property
    def is_quantized(self) -> builtins.bool:
        return self.numpy.names is not None

    @property
    def is_numpy_compatible(self) -> builtins.bool:
        return self.base_dtype is not resource and self.base_dtype is not variant

    @property
    def size(self) -> int:
        return self.numpy.itemsize if self.is_numpy_compatible else 1

    def _range(self) -> Any:
        if self.is_floating:
            return ml_dtypes.finfo(self.numpy)
        if not self.is_integer:
            raise TypeError(f"Cannot find the minimum or maximum value of {self}.")
        return np.iinfo(self.numpy)

    @property
    def min(self) -> Any:
        return self._range().min

    @property
    def max(self) -> Any:
        return self._range().max

    @property
    def limits(self) -> tuple[Any, Any]:
        """The range of image intensities in this type."""
        return (0, 1) if self.is_floating or self.is_bool else (0, self.max)

    def is_compatible_with(self, other: Any) -> builtins.bool:
        other = as_dtype(other)
        return self is other or self is other.base_dtype

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return self is other or self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self.as_datatype_enum

    def __int__(self) -> int:
        return self.as_datatype_enum

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return DType, (self.as_datatype_enum,)


float32 = DType(1)
float64 = double = DType(2)
int32 = DType(3)
uint8 = DType(4)
int16 = DType(5)
int8 = DType(6)
string = DType(7)
complex64 = DType(8)
int64 = DType(9)
bool = DType(10)
qint8 = DType(11)
quint8 = DType(12)
qint32 = DType(13)
bfloat16 = DType(14)
qint16 = DType(15)
quint16 = DType(16)
uint16 = DType(17)
complex128 = DType(18)
float16 = half = DType(19)
resource = DType(20)
variant = DType(21)
uint32 = DType(22)
uint64 = DType(23)
QUANTIZED_DTYPES = frozenset({qint8, quint8, qint16, quint16, qint32})

_BY_NAME = {dtype.name: dtype for base in _TABLE for dtype in (DType(base), DType(base).as_ref)}
_BY_NAME.update({"float": float32, "double": float64, "half": float16, "float_ref": float32.as_ref})
_BY_NUMPY = {DType(base).numpy: DType(base) for base in _TABLE if DType(base).is_numpy_compatible}
# What `np.int` and `np.str` meant in old programs is now spelled `int` and `str`.
_BY_PYTHON = {float: float32, builtins.bool: bool, object: string, int: int64, str: string, bytes: string}


def as_dtype(type_value: Any) -> DType:
    """The DType for a DType, an enum value, a name, or a NumPy or Python type."""
    if isinstance(type_value, DType):
        return type_value
    found = None
    if isinstance(type_value, str):
        found = _BY_NAME.get(type_value)
    elif isinstance(type_value, int):
        found = DType(type_value)
    elif isinstance(type_value, type) and not issubclass(type_value, np.generic):
        found = _BY_PYTHON.get(type_value)
    elif isinstance(type_value, (type, np.dtype)):
        numpy = np.dtype(type_value)
        found = string if numpy.kind in "SU" else _BY_NUMPY.get(numpy.newbyteorder("="))
    if found is None:
        raise TypeError(f"Cannot convert value {type_value!r} to a TensorFlow DType.")
    return found
