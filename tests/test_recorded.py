"""Every case in tests/cases, on both tiers, against what TensorFlow 1.15.5 answered."""

import functools

import pytest

import stillflow as tf
from tests import harness

recording = functools.lru_cache(maxsize=None)(harness.load_recording)
CASES = [
    (tier, family, name)
    for tier in ("never", "always")
    for family in harness.families()
    for name, case in harness.load_cases(family).items()
    if case.compiled or tier == "never"
]


@pytest.mark.parametrize(("tier", "family", "name"), CASES, indirect=["tier"])
def test_agrees(family, name, tier):
    harness.load_cases(family)[name].check(tf, recording(family)[name], tier)
