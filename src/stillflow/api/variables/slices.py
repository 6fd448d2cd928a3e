"""Where a variable lies in the larger one that it is saved as part of."""

from typing import Any

from stillflow.base import protos
from stillflow.graph.naming import prefixed, unprefixed


class SaveSliceInfo:
    def __init__(
        self,
        full_name: Any = None,
        full_shape: Any = None,
        var_offset: Any = None,
        var_shape: Any = None,
        save_slice_info_def: Any = None,
        import_scope: str | None = None,
    ) -> None:
        if (message := save_slice_info_def) is not None:
            full_name = prefixed(message.full_name, import_scope)
            full_shape, var_offset = list(message.full_shape), list(message.var_offset)
            var_shape = list(message.var_shape)
        self.full_name = full_name
        self.full_shape = full_shape
        self.var_offset = var_offset
        self.var_shape = var_shape

    @property
    def spec(self) -> str:
        """As the save and restore ops take it: "5 2 3,2:0,2" is the last two rows of five."""
        extents = ":".join(f"{start},{size}" for start, size in zip(self.var_offset, self.var_shape))
        return f"{' '.join(map(str, self.full_shape))} {extents}"

    def to_proto(self, export_scope: str | None = None) -> Any:
        if export_scope is not None and not self.full_name.startswith(export_scope):
            return None
        return protos.SaveSliceInfoDef(
            full_name=unprefixed(self.full_name, export_scope),
            full_shape=map(int, self.full_shape),
            var_offset=map(int, self.var_offset),
            var_shape=map(int, self.var_shape),
        )
