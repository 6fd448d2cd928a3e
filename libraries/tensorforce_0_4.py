# /// script
# dependencies = ["Tensorforce==0.4.4", "tqdm==4.66.5", "six==1.17.0"]
# ///
"""PPO learns to repeat what it is shown."""

import numpy as np
from tensorforce.agents import PPOAgent

agent = PPOAgent(
    states={"type": "float", "shape": (2,)},
    actions={"type": "int", "num_actions": 2},
    network=[{"type": "dense", "size": 8}],
    batching_capacity=10,
    step_optimizer={"type": "adam", "learning_rate": 0.005},
)
for shown in np.random.RandomState(6).randint(2, size=200):
    action = agent.act(np.eye(2)[shown])
    agent.observe(reward=float(action == shown), terminal=True)
assert [agent.act(state, deterministic=True, independent=True) for state in np.eye(2)] == [0, 1]
