# /// script
# dependencies = [
#     "stable-baselines==2.10.2", "gym==0.17.3", "opencv-python-headless==4.12.0.88", "cloudpickle==3.1.3",
#     "six==1.17.0", "pandas==2.3.3", "pytz==2025.2", "python-dateutil==2.9.0.post0", "matplotlib==3.11.2",
#     "contourpy==1.3.3", "cycler==0.12.1", "fonttools==4.69.1", "kiwisolver==1.5.1", "pyparsing==3.3.4",
# ]
# ///
"""A2C learns to repeat what it is shown, and still does after saving and loading."""

import gym
import numpy as np
from stable_baselines import A2C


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
A2C("MlpPolicy", Echo(), learning_rate=0.01, seed=1).learn(1000).save("agent")
actions, _ = A2C.load("agent").predict(np.eye(2), deterministic=True)
assert actions.tolist() == [0, 1]
