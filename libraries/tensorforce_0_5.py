# /// script
# dependencies = ["Tensorforce==0.5.2", "tqdm==4.66.5", "six==1.17.0"]
# ///
"""PPO learns to repeat what it is shown."""

import numpy as np
from tensorforce.agents import Agent

agent = Agent.create(
    agent="ppo",
    states={"type": "float", "shape": (2,)},
    actions={"type": "int", "num_values": 2},
    max_episode_timesteps=1,
    network=[{"type": "dense", "size": 8}],
    batch_size=10,
    learning_rate=0.02,
    seed=1,
)
agent.initialize()
for shown in np.random.RandomState(6).randint(2, size=200):
    action = agent.act(np.eye(2)[shown])
    agent.observe(reward=float(action == shown), terminal=True)
assert [agent.act(state, deterministic=True, independent=True) for state in np.eye(2)] == [0, 1]
