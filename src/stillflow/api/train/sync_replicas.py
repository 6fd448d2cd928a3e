"""`tf.train.SyncReplicasOptimizer`: each step applies the mean of several workers' gradients.

Workers put their gradients into accumulators beside the variables, and wait for a token. A thread of
the chief applies the means, and then hands out tokens that carry the new global step.
"""

import threading
from collections.abc import Iterable
from typing import Any

from stillflow.api.default_graph import colocate_with, control_dependencies, device
from stillflow.api.grouping import group
from stillflow.api.queues.accumulators import ConditionalAccumulator, SparseConditionalAccumulator
from stillflow.api.queues.queues import FIFOQueue
from stillflow.api.queues.runners import QueueRunner
from stillflow.api.train.hook import SessionRunHook
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.variables.collections import global_variables
from stillflow.api.variables.readiness import report_uninitialized_variables
from stillflow.api.variables.updates import assign
from stillflow.api.variables.variable import Variable
from stillflow.base import dtypes
from stillflow.graph.composite import IndexedSlices
from stillflow.graph.emit import raw
from stillflow.graph.keys import GraphKeys
from stillflow.graph.naming import name_scope
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


class _ChiefRunner(QueueRunner):
    def _run(self, sess: Any, enqueue_op: Any, coord: Any = None) -> None:
        """The last wait for gradients only ends with the session, so the coordinator must not join it."""
        if coord is None:
            return super()._run(sess, enqueue_op)
        threading.Thread(target=super()._run, args=(sess, enqueue_op, coord), daemon=True).start()
        coord.wait_for_stop()


class SyncReplicasOptimizer(Optimizer):
    def __init__(
        self,
        opt: Any,
        replicas_to_aggregate: int,
        total_num_replicas: int | None = None,
        variable_averages: Any = None,
        variables_to_average: Any = None,
        use_locking: bool = False,
        name: str = "sync_replicas",
    ) -> None:
        super().__init__(use_locking, name)
        self._opt = opt
        self._replicas_to_aggregate = replicas_to_aggregate
        self._total_num_replicas = replicas_to_aggregate if total_num_replicas is None else total_num_replicas
        self._tokens_per_step = max(self._total_num_replicas, replicas_to_aggregate)
        self._variable_averages, self._variables_to_average = variable_averages, variables_to_average
        self._gradients_applied = False

    def compute_gradients(self, *args: Any, **kwargs: Any) -> list[tuple[Any, Any]]:
        return self._opt.compute_gradients(*args, **kwargs)

    def get_slot(self, *args: Any, **kwargs: Any) -> Any:
        return self._opt.get_slot(*args, **kwargs)

    def get_slot_names(self, *args: Any, **kwargs: Any) -> list[str]:
        return self._opt.get_slot_names(*args, **kwargs)

    def variables(self) -> list[Variable]:
        return self._opt.variables()

    def _accumulate(self, grad: Any, var: Any) -> tuple[Operation, Any, Operation]:
        """The op that hands in a gradient, the mean of those handed in, and the op that sets the step."""
        if not isinstance(grad, (Tensor, IndexedSlices)):
            raise ValueError(f"Unknown grad type for {var.name}: {grad!r}")
        shared_name, count = f"{var.name}/grad_accum", self._replicas_to_aggregate
        accumulator: Any
        with device(var.device):
            if isinstance(grad, Tensor):
                accumulator = ConditionalAccumulator(grad.dtype, var.get_shape(), shared_name)
                hand_in, mean = accumulator.apply_grad(grad, self._local_step), accumulator.take_grad(count)
            else:
                accumulator = SparseConditionalAccumulator(grad.dtype, var.get_shape(), shared_name)
                hand_in = accumulator.apply_indexed_slices_grad(grad, self._local_step)
                mean = accumulator.take_indexed_slices_grad(count)
            return hand_in, mean, accumulator.set_global_step(self._global_step, "SetGlobalStep")

    def _tokens(self, count: int) -> Operation:
        with device(self._global_step.device), name_scope(""):
            return self._sync_token_queue.enqueue_many([raw.Fill([count], self._global_step.read_value())])

    def apply_gradients(
        self, grads_and_vars: Iterable[tuple[Any, Any]], global_step: Any = None, name: str | None = None
    ) -> Any:
        if not (pairs := list(grads_and_vars)):
            raise ValueError("Must supply at least one variable")
        if global_step is None:
            raise ValueError("Global step is required to check staleness")
        self._global_step, step_type = global_step, global_step.dtype.base_dtype
        with colocate_with(raw.NoOp()):  # a device function would send a variable to a parameter server
            self._local_step = Variable(
                0, False, [GraphKeys.LOCAL_VARIABLES], name="sync_rep_local_step", dtype=step_type
            )
        self.local_step_init_op = assign(self._local_step, global_step)
        self.ready_for_local_init_op = report_uninitialized_variables(global_variables())
        with name_scope(None, self._name):
            accumulated = {var: self._accumulate(grad, var) for grad, var in pairs if grad is not None}
            if not accumulated:
                raise ValueError(f"No gradients provided for any variable: {[var.name for _, var in pairs]}.")
            hand_ins, means, step_setters = zip(*accumulated.values())
            self.chief_init_op = group(self.local_step_init_op, *step_setters)
        with device(global_step.device), name_scope(""):
            update = self._opt.apply_gradients(list(zip(means, accumulated)), global_step)
            self._sync_token_queue = FIFOQueue(
                -1, step_type, (), shared_name="sync_token_q", name="sync_token_q"
            )
            with control_dependencies(hand_ins):
                token = self._sync_token_queue.dequeue()
            with control_dependencies([update]):
                step = self._tokens(self._tokens_per_step)
            if self._variable_averages is not None:
                with control_dependencies([step]):
                    step = self._variable_averages.apply(self._variables_to_average)
        # A runner closes its queue when it stops, and the tokens' queue must outlive a chief that restarts.
        self._chief_queue_runner = _ChiefRunner(FIFOQueue(1, dtypes.int32, (), name="dummy_queue"), [step])
        self._gradients_applied = True
        return assign(self._local_step, token)

    def _require_gradients(self, what: str) -> None:
        if not self._gradients_applied:
            raise ValueError(f"{what} should be called after apply_gradients().")

    def get_chief_queue_runner(self) -> QueueRunner:
        self._require_gradients("get_chief_queue_runner()")
        return self._chief_queue_runner

    def get_init_tokens_op(self, num_tokens: int = -1) -> Operation:
        self._require_gradients("get_init_tokens_op()")
        count = self._replicas_to_aggregate if num_tokens == -1 else num_tokens
        if count < (needed := self._replicas_to_aggregate - self._total_num_replicas):
            raise ValueError(f"Too few tokens to finish the first step: {count} (given) vs {needed} (needed)")
        return self._tokens(count) if count > 0 else raw.NoOp(name="no_init_tokens")

    def make_session_run_hook(self, is_chief: bool, num_tokens: int = -1) -> SessionRunHook:
        return _SyncReplicasOptimizerHook(self, is_chief, num_tokens)


class _SyncReplicasOptimizerHook(SessionRunHook):
    def __init__(self, sync_optimizer: SyncReplicasOptimizer, is_chief: bool, num_tokens: int) -> None:
        self._optimizer, self._is_chief, self._num_tokens = sync_optimizer, is_chief, num_tokens

    def begin(self) -> None:
        optimizer = self._optimizer
        if not optimizer._gradients_applied:
            raise ValueError("SyncReplicasOptimizer.apply_gradient should be called before using the hook.")
        if self._is_chief:
            self._first_tokens = optimizer.get_init_tokens_op(self._num_tokens)
            self._last_tokens = optimizer._tokens(optimizer._tokens_per_step)

    def after_create_session(self, session: Any, coord: Any) -> None:
        optimizer = self._optimizer
        if len(missing := session.run(optimizer.ready_for_local_init_op)):
            raise RuntimeError(
                "Init operations did not make model ready for SyncReplicasOptimizer local_init. "
                f"Variables not initialized: {b', '.join(missing).decode()}"
            )
        session.run(optimizer.chief_init_op if self._is_chief else optimizer.local_step_init_op)
        if self._is_chief:
            session.run(self._first_tokens)
            optimizer.get_chief_queue_runner().create_threads(session, coord, daemon=True, start=True)

    def end(self, session: Any) -> None:
        """Frees the workers that wait for a step which the chief will not take."""
        if self._is_chief:
            session.run(self._last_tokens)
