"""`slim.tfexample_decoder`: handlers that make named items out of the features of an Example."""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from stillflow.api.array.shape import reshape
from stillflow.api.control_flow.branches import cond
from stillflow.api.control_flow.functional import map_fn
from stillflow.api.image.codecs import decode_image, decode_jpeg
from stillflow.api.parsing.examples import parse_single_example
from stillflow.api.sparse import layout
from stillflow.api.sparse.conversion import to_dense
from stillflow.base import dtypes
from stillflow.base.arguments import as_list
from stillflow.graph import sparse_tensor
from stillflow.graph.basics import cast, size_of
from stillflow.graph.emit import raw

Parsed: TypeAlias = Mapping[str, Any]
_JPEG_START = b"\xff\xd8\xff"


def _dense(value: Any, default: Any = 0) -> Any:
    return to_dense(value, default) if sparse_tensor.is_sparse(value) else value


class ItemHandler(abc.ABC):
    def __init__(self, keys: Any) -> None:
        self._keys = as_list(keys)

    @property
    def keys(self) -> list[str]:
        return self._keys

    @abc.abstractmethod
    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        """The item, from the parsed features that `keys` names."""


class ItemHandlerCallback(ItemHandler):
    def __init__(self, keys: Any, func: Callable[[Parsed], Any]) -> None:
        super().__init__(keys)
        self._func = func

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        return self._func(keys_to_tensors)


class BoundingBox(ItemHandler):
    def __init__(self, keys: Sequence[str] | None = None, prefix: str = "") -> None:
        sides = ("ymin", "xmin", "ymax", "xmax") if keys is None else keys
        if len(sides) != 4:
            raise ValueError(f"BoundingBox expects 4 keys but got {len(sides)}")
        super().__init__([prefix + side for side in sides])

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        sides = [keys_to_tensors[key] for key in self.keys]
        return raw.Pack([side.values if sparse_tensor.is_sparse(side) else side for side in sides], axis=1)


class Tensor(ItemHandler):
    def __init__(
        self, tensor_key: str, shape_keys: Any = None, shape: Any = None, default_value: Any = 0
    ) -> None:
        if shape_keys and shape is not None:
            raise ValueError("Cannot specify both shape_keys and shape parameters.")
        super().__init__([tensor_key, *(as_list(shape_keys) if shape_keys else ())])
        self._shape, self._default_value = shape, default_value

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        value, *sizes = (keys_to_tensors[key] for key in self.keys)
        shape = raw.Reshape(raw.Pack([_dense(size) for size in sizes]), [-1]) if sizes else self._shape
        if not sparse_tensor.is_sparse(value):
            return value if shape is None else reshape(value, shape)
        return to_dense(value if shape is None else layout.reshape(value, shape), self._default_value)


class LookupTensor(Tensor):
    def __init__(
        self, tensor_key: str, table: Any, shape_keys: Any = None, shape: Any = None, default_value: Any = ""
    ) -> None:
        super().__init__(tensor_key, shape_keys, shape, default_value)
        self._table = table

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        return self._table.lookup(super().tensors_to_item(keys_to_tensors))


class BackupHandler(ItemHandler):
    """The first handler's item, or the backup's if that is empty."""

    def __init__(self, handler: ItemHandler, backup: ItemHandler) -> None:
        if not isinstance(handler, ItemHandler) or not isinstance(backup, ItemHandler):
            raise ValueError(f"Both handlers must be ItemHandlers, but are {handler!r} and {backup!r}.")
        super().__init__(handler.keys + backup.keys)
        self._handler, self._backup = handler, backup

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        item = self._handler.tensors_to_item(keys_to_tensors)
        return cond(size_of(item) > 0, lambda: item, lambda: self._backup.tensors_to_item(keys_to_tensors))


class SparseTensor(ItemHandler):
    """From one variable-length feature of positions on the last axis and one of values."""

    def __init__(
        self,
        indices_key: str | None = None,
        values_key: str | None = None,
        shape_key: str | None = None,
        shape: Any = None,
        densify: bool = False,
        default_value: Any = 0,
    ) -> None:
        super().__init__(
            [indices_key or "indices", values_key or "values", *([shape_key] if shape_key else ())]
        )
        self._shape, self._densify, self._default_value = shape, densify, default_value

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        positions, values, *stored = (keys_to_tensors[key] for key in self.keys)
        shape = _dense(stored[0]) if stored else self._shape or positions.dense_shape
        last = raw.ExpandDims(cast(positions.values, dtypes.int64), 1)
        item = sparse_tensor.SparseTensor(
            raw.ConcatV2([positions.indices[:, :-1], last], 1), values.values, shape
        )
        return to_dense(item, self._default_value) if self._densify else item


class Image(ItemHandler):
    """Raw pixels if the record's format says "raw", and otherwise whatever kind of image the bytes are."""

    def __init__(
        self,
        image_key: str | None = None,
        format_key: str | None = None,
        shape: Any = None,
        channels: int = 3,
        dtype: Any = dtypes.uint8,
        repeated: bool = False,
        dct_method: str = "",
    ) -> None:
        super().__init__([image_key or "image/encoded", format_key or "image/format"])
        self._shape, self._channels, self._dtype = shape, channels, dtype
        self._repeated, self._dct_method = repeated, dct_method

    def _decoded(self, content: Any, kind: Any) -> Any:
        def encoded() -> Any:
            is_jpeg = raw.Equal(raw.Substr(content, 0, len(_JPEG_START)), _JPEG_START)
            pixels = cond(
                is_jpeg,
                lambda: decode_jpeg(content, self._channels, dct_method=self._dct_method),
                lambda: decode_image(content, self._channels),
            )
            return cast(pixels, self._dtype)

        is_raw = raw.Equal(kind, "raw") | raw.Equal(kind, "RAW")
        image = cond(is_raw, lambda: raw.DecodeRaw(content, out_type=self._dtype), encoded)
        if self._shape is not None:
            return raw.Reshape(image, self._shape)
        image.set_shape([None, None, self._channels])
        return image

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        content, kind = (keys_to_tensors[key] for key in self.keys)
        if self._repeated:
            return map_fn(lambda one: self._decoded(one, kind), content, self._dtype)
        return self._decoded(content, kind)


class DataDecoder(abc.ABC):
    @abc.abstractmethod
    def decode(self, data: Any, items: Any) -> Any:
        """A tensor for each of the names in `items`."""

    @abc.abstractmethod
    def list_items(self) -> list[str]: ...


class TFExampleDecoder(DataDecoder):
    def __init__(
        self, keys_to_features: Mapping[str, Any], items_to_handlers: Mapping[str, ItemHandler]
    ) -> None:
        self._keys_to_features, self._items_to_handlers = keys_to_features, items_to_handlers

    def list_items(self) -> list[str]:
        return list(self._items_to_handlers)

    def decode(self, serialized_example: Any, items: Sequence[str] | None = None) -> list[Any]:
        parsed = parse_single_example(serialized_example, self._keys_to_features)
        handlers = [self._items_to_handlers[item] for item in items or self.list_items()]
        return [handler.tensors_to_item({key: parsed[key] for key in handler.keys}) for handler in handlers]
