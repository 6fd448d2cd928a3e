# /// script
# dependencies = [
#     "dopamine-rl==3.0.1", "gin-config==0.3.0", "gym==0.17.3", "opencv-python-headless==4.12.0.88",
#     "cloudpickle==3.1.3", "six==1.17.0",
# ]
# ///
"""DQN and Rainbow train on CartPole under Dopamine's runner, and a second runner goes on from their files."""

import gin
import numpy as np
from dopamine.discrete_domains import gym_lib, run_experiment

SHARED = """
import dopamine.agents.rainbow.rainbow_agent
import gin.tf.external_configurables
create_gym_environment.environment_name = 'CartPole'
Runner.create_environment_fn = @gym_lib.create_gym_environment
Runner.training_steps = 100
Runner.evaluation_steps = 20
WrappedReplayBuffer.replay_capacity = 500
WrappedPrioritizedReplayBuffer.replay_capacity = 500
"""
AGENT = """
{0}.observation_shape = %gym_lib.CARTPOLE_OBSERVATION_SHAPE
{0}.observation_dtype = %gym_lib.CARTPOLE_OBSERVATION_DTYPE
{0}.stack_size = 1
{0}.network = @gym_lib.Cartpole{1}Network
{0}.min_replay_history = 40
{0}.optimizer = @tf.train.AdamOptimizer()
create_agent.agent_name = '{2}'
"""


def weights(runner):
    return runner._sess.run(runner._agent.online_convnet.weights[0])


for kind in ("DQN", "Rainbow"):
    run_experiment.tf.reset_default_graph()
    gin.clear_config()
    gin.parse_config(SHARED + AGENT.format(f"{kind}Agent", kind, kind.lower()))
    runner = run_experiment.Runner(
        kind, run_experiment.create_agent, gym_lib.create_gym_environment, num_iterations=1
    )
    before = weights(runner)
    runner.run_experiment()
    trained = weights(runner)
    assert np.isfinite(trained).all() and not np.allclose(trained, before)

    run_experiment.tf.reset_default_graph()
    resumed = run_experiment.Runner(kind, run_experiment.create_agent, num_iterations=2)
    assert resumed._start_iteration == 1
    np.testing.assert_array_equal(weights(resumed), trained)
