"""How many threads XLA, our kernels and BLAS use."""

import os
import sys

import numpy as np
import pytest
import threadpoolctl

import stillflow as tf
from stillflow.base import blas, cores
from stillflow.graph.registry import RULES, Rule
from tests.programs import launch, output, write


def version_1(folder, quota):
    return {f"cpu/{folder}/cpu.cfs_quota_us": f"{quota}\n", f"cpu/{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {}, 8),
        ("0::/", {"cpu.max": "max 100000\n"}, 8),
        ("0::/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", {"cpu.max": "1000 100000\n"}, 1),
        ("0::/", {"cpu.max": "6400000 100000\n"}, 8),
        ("0::/job/step", {"job/cpu.max": "200000 100000\n", "job/step/cpu.max": "max 100000\n"}, 2),
        ("4:memory:/a\n3:cpu,cpuacct:/job\n0::/", {**version_1(".", -1), **version_1("job", 400000)}, 4),
        ("3:cpu,cpuacct:/docker/seen:only:outside", version_1(".", 500000), 5),
        ("3:cpuset:/job\n1:cpu:/", {**version_1(".", -1), **version_1("job", 100000)}, 8),
    ],
)
def test_cores_follow_the_quota(tmp_path, monkeypatch, membership, files, expected):
    for name, text in files.items():
        write(tmp_path / name, text)
    monkeypatch.setattr(cores, "_MEMBERSHIP", write(tmp_path / "cgroup", membership + "\n"))
    monkeypatch.setattr(cores, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    assert cores.usable_cores() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="reads the names of threads")
@pytest.mark.parametrize(
    "limit",
    [
        "tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=1))",
        "tf.config.threading.set_intra_op_parallelism_threads(1)",
        "os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])",
    ],
    ids=["config", "threading", "affinity"],
)
def test_a_limit_holds_for_xla_and_blas(tmp_path, limit):
    source = f"""
    import os, pathlib
    import tensorflow as tf
    import threadpoolctl

    {limit}
    x = tf.placeholder_with_default(tf.ones([300, 300]), None)
    print(tf.Session().run(tf.reduce_max(tf.matmul(tf.random_uniform([300, 300], 1, 1), x))))
    import scipy.linalg
    print(max(pool["num_threads"] for pool in threadpoolctl.threadpool_info()))
    print(sum("XLAEigen" in name.read_text() for name in pathlib.Path("/proc/self/task").glob("*/comm")))
    """
    assert output(launch(tmp_path, source, STILLFLOW_COMPILE="always")) == ["300.0", "1", "1"]


def test_only_a_long_product_on_the_host_is_shared(monkeypatch):
    libraries, seen, rule = blas._libraries(), [], RULES["MatMul"]

    def watched(k, *operands):
        seen.append([library.get_num_threads() for library in libraries])
        return rule.kernel(k, *operands)

    monkeypatch.setenv("STILLFLOW_COMPILE", "never")
    monkeypatch.setitem(RULES, "MatMul", Rule(watched, rule.shape, flops=rule.flops))
    x, sess = tf.placeholder(tf.float32, [None, None]), tf.Session()
    square = tf.matmul(x, x)
    with threadpoolctl.threadpool_limits(2, "blas"):
        for size in (128, 600, 128):
            assert (sess.run(square, {x: np.ones((size, size))}) == size).all()
        seen.append([library.get_num_threads() for library in libraries])
    assert seen == [[count] * len(libraries) for count in (1, 2, 1, 2)]
