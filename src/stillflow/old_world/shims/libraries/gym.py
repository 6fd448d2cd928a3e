"""Gym before 0.26, where `reset` gave the observation, `step` gave four values and `seed` was a method."""

import dataclasses
import importlib
import linecache
import re
import sys
from typing import Any

import gym
import numpy as np
from gym.envs import registration

_FIVE_VALUES = re.compile(
    r"^[ \t]*(?:[\w.]+, *){4}[\w.]+ *= *[\w.]*env\w*\.step\(", re.MULTILINE | re.IGNORECASE
)


def seeded_generator(seed: int | None = None) -> tuple[np.random.RandomState, Any]:
    """It has `rand` and `randint`. The numbers that a seed gives are not those of the old Gym."""
    sequence = np.random.SeedSequence(seed)
    return np.random.RandomState(np.random.MT19937(sequence)), sequence.entropy


def undo_logger_setup() -> None:
    """Gym no longer sets up logging, so there is nothing to undo."""


class Env(gym.Env):
    """Until 0.9.5, a subclass wrote `_step` and its kin."""

    def _own(self, name: str, *arguments: Any, **options: Any) -> Any:
        if not hasattr(type(self), f"_{name}"):
            return self._inherited(name, *arguments, **options)
        return getattr(self, f"_{name}")(*arguments, **options)

    def _inherited(self, name: str, *arguments: Any, **options: Any) -> Any:
        if name == "reset" and "seed" in options:
            # A subclass that was written for 0.26 seeds itself so.
            return gym.Env.reset(self, **options)
        if name not in ("close", "seed"):
            raise NotImplementedError(name)
        return None

    def step(self, action: Any) -> Any:
        return self._own("step", action)

    def reset(self, **options: Any) -> Any:
        return self._own("reset", **options)

    def render(self, *arguments: Any, **options: Any) -> Any:
        return self._own("render", *arguments, **options)

    def seed(self, seed: int | None = None) -> Any:
        return self._own("seed", seed)

    def close(self) -> Any:
        return self._own("close")


class Wrapper(Env):
    def __init__(self, env: Any) -> None:
        self.env = env
        for name in "action_space", "observation_space", "reward_range", "metadata":
            setattr(self, name, getattr(env, name, None))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def _inherited(self, name: str, *arguments: Any, **options: Any) -> Any:
        return getattr(self.env, name)(*arguments, **options)

    spec = property(lambda self: self.env.spec)
    unwrapped = property(lambda self: self.env.unwrapped)
    np_random = property(lambda self: self.env.np_random)


class ObservationWrapper(Wrapper):
    def observation(self, observation: Any) -> Any:
        return self._observation(observation)

    def reset(self, **options: Any) -> Any:
        return self.observation(super().reset(**options))

    def step(self, action: Any) -> Any:
        observation, *rest = super().step(action)
        return self.observation(observation), *rest


class RewardWrapper(Wrapper):
    def reward(self, reward: Any) -> Any:
        return self._reward(reward)

    def step(self, action: Any) -> Any:
        observation, reward, *rest = super().step(action)
        return observation, self.reward(reward), *rest


class ActionWrapper(Wrapper):
    def action(self, action: Any) -> Any:
        return self._action(action)

    def step(self, action: Any) -> Any:
        return super().step(self.action(action))


class TimeLimit(Wrapper):
    def __init__(self, env: Any, max_episode_steps: int | None = None) -> None:
        super().__init__(env)
        self._max_episode_steps, self._elapsed_steps = max_episode_steps, 0

    def reset(self, **options: Any) -> Any:
        self._elapsed_steps = 0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        observation, reward, done, info = self.env.step(action)
        self._elapsed_steps += 1
        if self._max_episode_steps is not None and self._elapsed_steps >= self._max_episode_steps:
            return observation, reward, True, {**info, "TimeLimit.truncated": not done}
        return observation, reward, done, info


class _Todays(Env):
    """One of today's environments. Programs take it for the environment itself, and set its attributes."""

    def __init__(self, env: Any) -> None:
        vars(self).update(_env=env, _next_seed=None)

    def __getattribute__(self, name: str) -> Any:
        is_own = name in vars(_Todays) or name in ("_env", "_next_seed", "unwrapped") or name.startswith("__")
        return object.__getattribute__(self, name) if is_own else getattr(self._env, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._env, name, value)

    def seed(self, seed: int | None = None) -> list[Any]:
        vars(self)["_next_seed"] = None if seed is None else int(seed)
        return [seed]

    def reset(self, **options: Any) -> Any:
        seed, vars(self)["_next_seed"] = self._next_seed, None
        return self._env.reset(seed=seed, **options)[0]

    def step(self, action: Any) -> Any:
        observation, reward, has_ended, is_cut_short, info = self._env.step(action)
        return observation, reward, has_ended or is_cut_short, info

    def render(self, mode: str = "human", close: bool = False) -> Any:
        if close:
            return None
        self._env.render_mode = mode
        try:
            return self._env.render()
        finally:
            self._env.render_mode = None


class _Spec(registration.EnvSpec):
    timestep_limit = property(lambda spec: spec.max_episode_steps)
    tags = property(lambda spec: {"wrapper_config.TimeLimit.max_episode_steps": spec.max_episode_steps})
    _entry_point = property(lambda spec: spec.entry_point)

    def make(self, **options: Any) -> Any:
        return make(self.id, **options)


def _old_spec(spec: Any) -> _Spec:
    return _Spec(
        **{field.name: getattr(spec, field.name) for field in dataclasses.fields(spec) if field.init}
    )


def make(id: str, **options: Any) -> Any:
    """A file that names a `render_mode`, or unpacks five values from `step`, was written for 0.26."""
    source = "".join(linecache.getlines(sys._getframe(1).f_code.co_filename))
    if "render_mode" in options or _FIVE_VALUES.search(source):
        return gym.make(id, **options)
    module, _, name = id.rpartition(":")
    if module:
        importlib.import_module(module)
    spec = _old_spec(gym.spec(name))
    create = spec.entry_point if callable(spec.entry_point) else registration.load(spec.entry_point)
    env = create(**{**spec.kwargs, **options})
    env.unwrapped.spec = spec
    if isinstance(env, gym.Env) and not isinstance(env, Env):
        env = _Todays(env)
    return TimeLimit(env, spec.max_episode_steps) if spec.max_episode_steps else env


class _Registry:
    def __getattr__(self, name: str) -> Any:
        return getattr(registration.registry, name)

    def __contains__(self, name: str) -> bool:
        return name in registration.registry

    def __getitem__(self, name: str) -> _Spec:
        return _old_spec(registration.registry[name])

    def __iter__(self) -> Any:
        return iter(registration.registry)

    def all(self) -> list[_Spec]:
        return list(map(_old_spec, registration.registry.values()))

    env_specs = property(lambda self: registration.registry)
    spec = __getitem__


registry = _Registry()
