import multiprocessing
import signal
import subprocess
import sys
import venv

import pytest

from tests.programs import ROOT, STILLFLOW, environment, execute, launch, output, write

DESCRIBE_PROCESS = """
    import os, pickle, sys
    class Mine: pass
    print(sys.argv, sys.path, __name__, __file__, __package__, sorted(globals()))
    print(type(pickle.loads(pickle.dumps(Mine()))) is Mine, "typer" in sys.modules, "numpy" in sys.modules)
"""
AWKWARD_ARGUMENTS = ["--help", "-m", "--", "--soft-placement", "", "a b"]


@pytest.mark.parametrize(
    "command",
    [
        ["tool/train.py", *AWKWARD_ARGUMENTS],
        ["-m", "tool.train", *AWKWARD_ARGUMENTS],
        ["-m", "tool"],
        ["tool"],
        ["-u", "-W", "error", "tool/train.py"],
        ["missing.py"],
        ["-m", "missing"],
        ["-c", "raise SystemExit(7)"],
        ["-c", "raise SystemExit('gave up')"],
        ["-c", "import json; json.loads('{')"],
        ["-c", "if"],
    ],
    ids=" ".join,
)
def test_run_behaves_like_python(tmp_path, command):
    write(tmp_path / "tool/train.py", DESCRIBE_PROCESS)
    write(tmp_path / "tool/__main__.py", DESCRIBE_PROCESS)
    ours = execute([*STILLFLOW, "run", *command], tmp_path)
    python = execute([sys.executable, *command], tmp_path)
    assert (ours.returncode, ours.stdout, ours.stderr) == (python.returncode, python.stdout, python.stderr)


def test_run_needs_a_program(tmp_path):
    result = execute([*STILLFLOW, "run"], tmp_path)
    assert result.returncode == 2
    assert "PROGRAM" in result.stderr


def test_soft_placement_reaches_the_program(tmp_path):
    show = ["-c", "import os; print(os.environ.get('STILLFLOW_SOFT_PLACEMENT'))"]
    assert output(execute([*STILLFLOW, "run", "--soft-placement", *show], tmp_path)) == ["1"]
    assert output(execute([*STILLFLOW, "run", *show], tmp_path)) == ["None"]


def test_ctrl_c_interrupts_the_program():
    program = "import tensorflow\ntry:\n print(flush=True); input()\nfinally:\n print('cleaned up')"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [*STILLFLOW, "run", "-c", program],
        env=environment(),
        text=True,
        # A shell has background jobs ignore the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        printed, reported = process.communicate()
    assert (process.returncode, printed) == (-signal.SIGINT, "cleaned up\n")
    assert reported.endswith("KeyboardInterrupt\n")


def test_every_name_gives_the_one_module(tmp_path):
    write(tmp_path / "site/tensorflow/__init__.py", "raise ImportError('the real one')")
    source = """
        import importlib.util, sys
        assert importlib.util.find_spec("tensorflow").submodule_search_locations is not None
        import tensorflow as tf
        assert not {"jax", "scipy", "PIL", "absl", "fsspec"} & set(sys.modules)
        import stillflow, tensorflow.compat.v1 as v1, tensorflow.compat.v1.io.gfile as gfile
        from tensorflow.compat.v1 import summary
        from tensorflow.compat.v1.summary import FileWriter
        from tensorflow.contrib.tensorboard.plugins import projector
        assert v1 is tf is tf.compat.v1 and gfile is tf.io.gfile and summary is tf.summary
        assert FileWriter is stillflow.summary.FileWriter and stillflow.Graph is tf.Graph
        assert projector is tf.contrib.tensorboard.plugins.projector
        v1.disable_v2_behavior()
        print(tf.__version__)
        for name in ["tensorflow.nothing", "tensorflow.python.nothing", "tensorflow.compat.v1.nothing"]:
            try:
                importlib.import_module(name)
            except ModuleNotFoundError as error:
                print(error.name == name)
    """
    assert output(launch(tmp_path, source, paths=[str(tmp_path / "site")])) == ["1.15.5", *["True"] * 3]


def test_every_alias_has_something_behind_it(tmp_path):
    source = """
        import importlib
        from stillflow.launcher.aliases import ALIASES, SAME_MODULES
        for path in [*ALIASES, *SAME_MODULES]:
            assert dir(importlib.import_module("tensorflow." + path)), path
        import tensorflow as tf
        from tensorflow.python.framework import dtypes, ops
        from tensorflow.python.ops import array_ops, control_flow_ops
        from tensorflow.python.ops.math_ops import *
        assert array_ops.concat is tf.concat and matmul is tf.matmul and dtypes.int32 is tf.int32
        assert tf.python.framework.ops is ops and control_flow_ops.with_dependencies
        print(hasattr(ops, "nothing"))
    """
    assert output(launch(tmp_path, source)) == ["False"]


def test_a_star_import_brings_the_namespaces(tmp_path):
    source = """
        show = print
        from tensorflow.compat.v1 import *
        show(estimator.Exporter.__name__, train.Saver.__name__, nn.relu.__name__, float32.name)
    """
    assert output(launch(tmp_path, source)) == ["Exporter Saver relu float32"]


def test_a_users_schema_imports_tensorflows(tmp_path):
    schema = """
        syntax = "proto3";
        import "tensorflow/core/framework/tensor.proto";
        message Request { tensorflow.TensorProto input = 1; }
    """
    write(tmp_path / "request.proto", schema)
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"-I{ROOT / 'protos'}", "--python_out=."]
    output(execute([*protoc, "request.proto"], tmp_path))
    source = """
        from request_pb2 import Request
        import tensorflow as tf
        from tensorflow.core.framework import graph_pb2, types_pb2
        request = Request(input=tf.make_tensor_proto([1.5, 2.5]))
        assert request.input.dtype == types_pb2.DT_FLOAT and graph_pb2.GraphDef is tf.GraphDef
        print(tf.make_ndarray(request.input), types_pb2.DataType.Name(3))
    """
    assert output(launch(tmp_path, source)) == ["[1.5 2.5] DT_INT32"]


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_multiprocessing_children_get_stillflow(tmp_path, method):
    source = """
        import multiprocessing, sys
        import tensorflow as tf
        def name(label):
            return tf.constant(1, name=label).name
        if __name__ == "__main__":
            with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
                print(pool.map(name, ["a", "b"]))
    """
    assert output(launch(tmp_path, source, method)) == ["['a:0', 'b:0']"]


def test_subprocesses_get_stillflow_and_keep_their_sitecustomize(tmp_path):
    write(tmp_path / "site/sitecustomize.py", "marker = 'mine'")
    source = """
        import subprocess, sys, sitecustomize
        print(sitecustomize.marker, flush=True)
        child = "import sitecustomize, tensorflow; print(sitecustomize.marker, tensorflow.VERSION)"
        subprocess.check_call([sys.executable, "-c", child])
    """
    assert output(launch(tmp_path, source, paths=[str(tmp_path / "site")])) == ["mine", "mine 1.15.5"]


def test_a_python_without_stillflow_keeps_its_tensorflow(tmp_path):
    venv.create(tmp_path / "other", symlinks=True)
    write(next(tmp_path.glob("other/lib/*/site-packages")) / "tensorflow.py", "VERSION = 'theirs'")
    source = """
        import os, subprocess
        # The second entry is how the tests find Stillflow, which the other Python must not.
        os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"].split(os.pathsep)[0]
        subprocess.check_call(["other/bin/python", "-c", "import tensorflow; print(tensorflow.VERSION)"])
    """
    assert output(launch(tmp_path, source)) == ["theirs"]


def test_install_serves_a_plain_python_and_its_children(tmp_path):
    source = """
        import subprocess, sys, stillflow
        stillflow.install()
        import tensorflow as tf
        stillflow.install()
        print(tf.VERSION, flush=True)
        subprocess.check_call([sys.executable, "-c", "import tensorflow; print(tensorflow.VERSION)"])
    """
    assert output(execute([sys.executable, write(tmp_path / "cell.py", source)], tmp_path)) == ["1.15.5"] * 2


def test_install_refuses_to_mix_with_another_tensorflow(tmp_path):
    write(tmp_path / "tensorflow.py", "")
    result = execute([sys.executable, "-c", "import tensorflow, stillflow; stillflow.install()"], tmp_path)
    assert "RuntimeError: Another TensorFlow is already imported" in result.stderr


FAILING = """
    import threading
    import tensorflow as tf
    def build():
        with tf.name_scope("not a name"):
            pass
    thread = threading.Thread(target=build)
    thread.start()
    thread.join()
    def main(_):
        try:
            build()
        except ValueError as error:
            raise KeyError("again") from error
    tf.app.run()
"""


def test_tracebacks_show_only_the_programs_frames(tmp_path):
    result = launch(tmp_path, FAILING)
    files = [line for line in result.stderr.splitlines() if line.startswith("  File ")]
    shown = [line.split()[-1] for line in files if "threading.py" not in line]
    assert (result.returncode, shown) == (1, ["build", "main", "build", "<module>", "main"])


def test_a_notebook_shows_only_its_own_frames(tmp_path):
    cell = "import stillflow as tf; tf.install(); tf.Session().run(tf.placeholder('float32'))"
    shell = f"import IPython; IPython.InteractiveShell.instance(ipython_dir='.').run_cell({cell!r})"
    shown = execute([STILLFLOW[0], "-c", shell], tmp_path).stdout
    assert "You must feed a value" in shown and "session.py" not in shown


def test_debugging_shows_every_frame(tmp_path):
    assert "naming.py" in launch(tmp_path, FAILING, STILLFLOW_DEBUG="1").stderr


def test_tensorboard_works_inside_a_program(tmp_path):
    source = """
        import tensorflow as tf
        from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
        with tf.summary.FileWriter("logs") as writer:
            writer.add_summary(tf.Summary(value=[tf.Summary.Value(tag="loss", simple_value=2)]), 5)
        print([(point.step, point.value) for point in EventAccumulator("logs").Reload().Scalars("loss")])
    """
    assert output(launch(tmp_path, source)) == ["[(5, 2.0)]"]


def test_the_example_learns(tmp_path):
    lines = output(execute([*STILLFLOW, "run", ROOT / "examples/digits_convnet.py"], tmp_path))
    assert float(lines[-1].removeprefix("test accuracy: ")) > 0.95
