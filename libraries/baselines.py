# /// script
# dependencies = [
#     "baselines==0.1.5", "gym==0.17.3", "dill==0.3.7", "cloudpickle==3.1.3", "joblib==1.6.0",
#     "six==1.17.0",
# ]
# ///
"""DQN learns to repeat what it is shown."""

import gym
import numpy as np
from baselines import deepq


class Echo(gym.Env):
    """The right action is the one that is shown."""

    observation_space, action_space = gym.spaces.Box(0, 1, (2,)), gym.spaces.Discrete(2)

    def reset(self):
        self.shown = np.random.randint(2)
        return np.eye(2, dtype="float32")[self.shown]

    def step(self, action):
        reward = float(action == self.shown)
        return self.reset(), reward, True, {}


np.random.seed(1)
act = deepq.learn(
    Echo(), deepq.models.mlp([8]), lr=0.02, max_timesteps=300, learning_starts=30, print_freq=None
)
assert act(np.eye(2), stochastic=False).tolist() == [0, 1]
