"""`tf.contrib.deprecated`."""

from stillflow.public._early import (
    audio_summary,
    histogram_summary,
    image_summary,
    merge_all_summaries,
    merge_summary,
    scalar_summary,
)
