# /// script
# dependencies = ["keras-rl==0.4.2", "keras==2.2.4"]
# ///
"""A DQN agent learns which of two levers pays."""

import keras
import numpy as np
from rl.agents import DQNAgent
from rl.core import Env
from rl.memory import SequentialMemory
from rl.policy import EpsGreedyQPolicy


class Levers(Env):
    def reset(self):
        self.paying, self.pulls = np.random.randint(2), 0
        return np.eye(2)[self.paying]

    def step(self, action):
        self.pulls += 1
        return np.eye(2)[self.paying], float(action == self.paying), self.pulls == 5, {}

    def close(self):
        pass


model = keras.Sequential([keras.layers.Flatten(input_shape=(1, 2)), keras.layers.Dense(2)])
memory = SequentialMemory(500, window_length=1)
agent = DQNAgent(
    model,
    EpsGreedyQPolicy(0.5),
    nb_actions=2,
    memory=memory,
    nb_steps_warmup=40,
    gamma=0.1,
    target_model_update=0.1,
)
agent.compile(keras.optimizers.Adam(0.05), metrics=["mae"])
agent.fit(Levers(), 300, verbose=0)
rewards = agent.test(Levers(), 6, visualize=False, verbose=0).history["episode_reward"]
assert rewards == [5] * 6, rewards
