"""Nothing is lost: saves that fail, and restores that must not begin."""

import errno
import os
import tracemalloc

import numpy as np
import pytest

import stillflow as tf
from stillflow.api.saving.builder import BaseSaverBuilder
from stillflow.api.saving.saveables import SaveableObject, SaveSpec


class Model:
    """Variables on two devices, so that a sharded saver writes two shards."""

    def __init__(self, size=3, count=2):
        self.variables = []
        for index in range(count):
            with tf.device("/cpu:0" if index % 2 else None):
                self.variables.append(tf.Variable(tf.zeros([size]), name=f"v{index}"))
        self.size, self.sess = size, tf.Session()

    def fill(self, number):
        for variable in self.variables:
            variable.load(np.full(self.size, number), self.sess)

    def numbers(self):
        return set(np.unique(self.sess.run(self.variables)).tolist())


@pytest.mark.parametrize(
    "failing", ["base.files.write_buffers", "formats.checkpoints.bundle_writer.write_table"]
)
def test_a_full_disk_keeps_the_old_checkpoint_and_leaves_nothing(failing, tmp_path, monkeypatch):
    model = Model()
    saver = tf.train.Saver()
    model.fill(1)
    path = saver.save(model.sess, tmp_path / "m")
    before = sorted(os.listdir(tmp_path))

    def fill_disk(file, *content):
        file.write(b"some")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(f"stillflow.{failing}", fill_disk)
    model.fill(2)
    with pytest.raises(tf.errors.ResourceExhaustedError, match="No space left"):
        saver.save(model.sess, path)
    assert sorted(os.listdir(tmp_path)) == before
    saver.restore(model.sess, path)
    assert model.numbers() == {1}


def test_two_spellings_of_a_path_are_one_checkpoint(tmp_path):
    model = Model()
    saver = tf.train.Saver(max_to_keep=1)
    model.fill(1)
    saver.save(model.sess, f"{tmp_path}/m")
    assert tf.train.checkpoint_exists(saver.save(model.sess, f"{tmp_path}/./m"))


@pytest.mark.parametrize("builder", [None, BaseSaverBuilder()], ids=["one node", "a node each"])
@pytest.mark.parametrize("size", [3, 100_000])
def test_damage_in_the_last_tensor_changes_no_variable(builder, size, tmp_path):
    model = Model(size)
    saver = tf.train.Saver(builder=builder)
    model.fill(1)
    path = saver.save(model.sess, tmp_path / "m")
    with open(f"{path}.data-00000-of-00001", "r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"\0")
    model.fill(2)
    with pytest.raises(tf.errors.DataLossError, match=r"'v1' in .*m\.data-00000-of-00001"):
        saver.restore(model.sess, path)
    assert model.numbers() == {2}


def test_a_mismatch_lists_every_variable_and_changes_none(tmp_path):
    with tf.Graph().as_default():
        saved = Model(count=4)
        saved.fill(1)
        path = tf.train.Saver().save(saved.sess, tmp_path / "m")
    model = Model(count=1)
    model.fill(2)
    tf.Variable(tf.zeros([4]), name="v1", use_resource=True)
    tf.Variable([1, 2, 3], name="v2")
    tf.Variable(tf.zeros([3]), name="net/v3")
    with pytest.raises(tf.errors.NotFoundError) as caught:
        tf.train.Saver().restore(model.sess, path)
    assert "Key net/v3 not found in checkpoint (it has v3)" in caught.value.message
    assert "v1: Assign requires shapes of both tensors to match. lhs shape= [4] rhs shape= [3]" in str(
        caught.value
    )
    assert "v2; expected dtype int32" in caught.value.message
    assert model.numbers() == {2}


def test_restored_variables_do_not_depend_on_the_file(tmp_path):
    model = Model(100_000)
    saver = tf.train.Saver()
    model.fill(1)
    path = saver.save(model.sess, tmp_path / "m")
    saver.restore(model.sess, path)
    with open(f"{path}.data-00000-of-00001", "r+b") as file:
        file.write(bytes(800_000))
    assert model.numbers() == {1}


def test_memory_stays_near_one_tensor_above_the_model(tmp_path):
    size = 2**19
    tracemalloc.start()
    try:
        model = Model(size, count=12)
        saver = tf.train.Saver()
        model.fill(1)
        path = saver.save(model.sess, tmp_path / "m")
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        saver.restore(model.sess, saver.save(model.sess, path))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak - before < 2.5 * size * 4


def test_a_saveable_object_of_ones_own(tmp_path):
    class Doubled(SaveableObject):
        def __init__(self, variable):
            super().__init__(variable, [SaveSpec(variable * 2, "", "doubled")], "doubled")

        def restore(self, restored_tensors, restored_shapes):
            return self.op.assign(restored_tensors[0] / 2)

    model = Model(count=1)
    saver = tf.train.Saver([Doubled(model.variables[0])])
    model.fill(3)
    path = saver.save(model.sess, tmp_path / "m")
    model.fill(0)
    saver.restore(model.sess, path)
    assert model.numbers() == {3}
    assert tf.train.load_variable(path, "doubled").tolist() == [6, 6, 6]


@pytest.mark.parametrize("damaged", [None, 0, -1])
def test_threads_share_a_large_checkpoint_and_still_verify_all_of_it(damaged, tmp_path):
    model, saver = Model(size=1 << 20, count=6), tf.train.Saver()
    for number in (1, 2):
        model.fill(number)
        prefix = saver.save(model.sess, tmp_path / "m", write_meta_graph=False)
    model.fill(3)
    if damaged is None:
        saver.restore(model.sess, prefix)
    else:
        np.memmap(f"{prefix}.data-00000-of-00001", np.uint8)[damaged] ^= 1
        with pytest.raises(tf.errors.DataLossError, match="Checksum does not match"):
            saver.restore(model.sess, prefix)
    assert model.numbers() == {2 if damaged is None else 3}


def test_a_short_write_is_finished(tmp_path, monkeypatch):
    model, saver = Model(size=5, count=3), tf.train.Saver()
    model.fill(1)
    monkeypatch.setattr(os, "writev", lambda file, buffers: os.write(file, b"".join(buffers)[:27]))
    prefix = saver.save(model.sess, tmp_path / "m")
    model.fill(2)
    saver.restore(model.sess, prefix)
    assert model.numbers() == {1}
