# /// script
# dependencies = [
#     "tensorflow-datasets==1.2.0", "tensorflow-metadata==0.15.0", "attrs==23.2.0", "dill==0.3.7",
#     "future==1.0.0", "promise==2.3", "psutil==6.0.0", "termcolor==2.3.0", "tqdm==4.66.5", "wrapt==1.16.0",
#     "requests==2.34.2", "certifi==2026.10.19.post1", "charset-normalizer==3.5.3", "idna==3.22",
#     "urllib3==2.8.1", "six==1.17.0",
# ]
# ///
"""A data set of our own is written to records and read back, with its pictures and labels."""

from unittest import mock

import numpy as np
import tensorflow_datasets as tfds


class Shades(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "image": tfds.features.Image(shape=(2, 2, 1)),
            "label": tfds.features.ClassLabel(num_classes=6),
        }
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), supervised_keys=("image", "label")
        )

    def _split_generators(self, dl_manager):
        return [tfds.core.SplitGenerator("train")]

    def _generate_examples(self):
        for shade in range(6):
            yield shade, {"image": np.full((2, 2, 1), 10 * shade, np.uint8), "label": shade}


# The library would first look for the data set in its public bucket.
with mock.patch.multiple(
    tfds.core.utils.gcs_utils, is_dataset_on_gcs=lambda name: False, gcs_dataset_info_files=lambda name: None
):
    dataset, info = tfds.load("shades", split="train", data_dir="data", as_supervised=True, with_info=True)
assert info.splits["train"].num_examples == 6
((images, labels),) = tfds.as_numpy(dataset.batch(6))
assert sorted(labels) == list(range(6))
np.testing.assert_array_equal(images[:, 0, 0, 0], 10 * labels)
