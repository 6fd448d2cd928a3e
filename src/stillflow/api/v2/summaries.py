"""Version 2's summaries: tensors, with the name of the TensorBoard plugin that shows them."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from stillflow.api.array.creation import zeros
from stillflow.api.array.joining import concat, stack
from stillflow.api.control_flow.branches import cond
from stillflow.api.control_flow.functional import map_fn
from stillflow.api.image.codecs import encode_png
from stillflow.api.image.color import convert_image_dtype
from stillflow.api.math.casts import cast
from stillflow.api.signal.audio import encode_wav
from stillflow.api.summary.recording import DEFAULTS, SummaryWriter, record
from stillflow.base import dtypes, protos
from stillflow.graph.basics import shape_of, size_of
from stillflow.graph.convert import constant, convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.graph import get_default_graph
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor, TensorLike

_DEFAULT_BUCKETS = 30
# The audio plugin's own message, which says that the encoding is WAV.
_WAV = b"\x10\x0b"


def create_noop_writer() -> SummaryWriter:
    return SummaryWriter(None, None, None, None)


def get_step() -> Any:
    return DEFAULTS.step


def set_step(step: Any) -> None:
    DEFAULTS.step = step


def record_if(condition: Any) -> contextlib.AbstractContextManager[Any]:
    return DEFAULTS.holding("condition", condition if callable(condition) else lambda: condition)


@contextlib.contextmanager
def summary_scope(name: str, default_name: str = "summary", values: Any = None) -> Iterator[tuple[str, str]]:
    """Gives the tag, which unlike the scope is not made unique, and the scope."""
    outer = get_default_graph().get_name_scope()
    name = name or default_name
    with name_scope(re.sub(r"[^-/\w.]", "", name) or None, default_name, values) as scope:
        yield f"{outer}/{name}" if outer else name, scope


def _write(summarize: Callable[[], Tensor], step: Any) -> Tensor:
    if DEFAULTS.writer is None:
        return constant(False)
    step = get_step() if step is None else step
    if step is None:
        raise ValueError("No step set via 'step' argument or tf.summary.experimental.set_step()")
    # Version 2 records unless it is told not to.
    return record(summarize, step, True if DEFAULTS.condition is None else DEFAULTS.condition())


def write(
    tag: Any, tensor: TensorLike, step: Any = None, metadata: Any = None, name: str | None = None
) -> Tensor:
    serialized = metadata.SerializeToString() if hasattr(metadata, "SerializeToString") else metadata or b""
    with name_scope(name, "write_summary"):
        return _write(lambda: raw.TensorSummaryV2(tag, tensor, serialized), step)


def write_raw_pb(tensor: TensorLike, step: Any = None, name: str | None = None) -> Tensor:
    with name_scope(name, "write_raw_pb"):
        return _write(lambda: raw.MergeSummary([tensor]), step)


def _for_plugin(plugin: str, description: str | None, content: bytes = b"") -> Any:
    return protos.SummaryMetadata(
        summary_description=description, plugin_data={"plugin_name": plugin, "content": content}
    )


def scalar(name: str, data: TensorLike, step: Any = None, description: str | None = None) -> Tensor:
    with summary_scope(name, "scalar_summary", [data, step]) as (tag, _):
        value = cast(convert_to_tensor(data), dtypes.float32)
        value.shape.assert_has_rank(0)
        return write(tag, value, step, _for_plugin("scalars", description))


def text(name: str, data: TensorLike, step: Any = None, description: str | None = None) -> Tensor:
    with summary_scope(name, "text_summary", [data, step]) as (tag, _):
        return write(tag, convert_to_tensor(data, dtypes.string), step, _for_plugin("text", description))


def _buckets(data: TensorLike, count: TensorLike) -> Tensor:
    """A row for each bucket: its two edges and its number of values."""
    values = raw.Reshape(cast(convert_to_tensor(data), dtypes.float64), [-1])
    least, most = raw.Min(values, 0), raw.Max(values, 0)

    def spread() -> Tensor:
        width = (most - least) / cast(count, dtypes.float64)
        places = raw.Minimum(cast(raw.Floor((values - least) / width), dtypes.int32), count - 1)
        edges = raw.LinSpace(least, most, count + 1)
        return stack([edges[:-1], edges[1:], raw.UnsortedSegmentSum(raw.OnesLike(values), places, count)], 1)

    def single() -> Tensor:
        return stack([[least - 0.5, least + 0.5, cast(size_of(values), dtypes.float64)]])

    return cond(
        raw.Equal(size_of(values), 0),
        lambda: zeros([0, 3], dtypes.float64),
        lambda: cond(raw.Equal(least, most), single, spread),
    )


def histogram(
    name: str, data: TensorLike, step: Any = None, buckets: TensorLike = None, description: str | None = None
) -> Tensor:
    with summary_scope(name, "histogram_summary", [data, buckets, step]) as (tag, _):
        rows = _buckets(data, _DEFAULT_BUCKETS if buckets is None else buckets)
        return write(tag, rows, step, _for_plugin("histograms", description))


def image(
    name: str, data: TensorLike, step: Any = None, max_outputs: TensorLike = 3, description: str | None = None
) -> Tensor:
    with summary_scope(name, "image_summary", [data, max_outputs, step]) as (tag, _):
        images = convert_image_dtype(data, dtypes.uint8, saturate=True)
        images.shape.assert_has_rank(4)
        files = map_fn(encode_png, images[:max_outputs], dtypes.string)
        sizes = shape_of(images)
        width_and_height = raw.AsString(stack([sizes[2], sizes[1]]))
        return write(tag, concat([width_and_height, files], 0), step, _for_plugin("images", description))


def audio(
    name: str,
    data: TensorLike,
    sample_rate: TensorLike,
    step: Any = None,
    max_outputs: TensorLike = 3,
    encoding: str | None = None,
    description: str | None = None,
) -> Tensor:
    if encoding not in (None, "wav"):
        raise ValueError(f"Unknown encoding: {encoding!r}")
    with summary_scope(name, "audio_summary", [data, sample_rate, max_outputs, step]) as (tag, _):
        clips = convert_to_tensor(data)
        clips.shape.assert_has_rank(3)
        files = map_fn(lambda clip: encode_wav(clip, sample_rate), clips[:max_outputs], dtypes.string)
        labels = raw.Fill(shape_of(files), "")
        return write(tag, stack([files, labels], 1), step, _for_plugin("audio", description, _WAV))
