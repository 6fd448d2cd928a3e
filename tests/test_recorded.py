"""Every case in tests/cases, on both tiers, against what TensorFlow 1.15.5 answered."""

import functools

import pytest

import stillflow as tf
from tests import harness

recording = functools.lru_cache(maxsize=None)(harness.load_recording)
CASES = [(family, name) for family in harness.families() for name in harness.load_cases(family)]


@pytest.mark.parametrize(("family", "name"), CASES)
def test_agrees(family, name, tier):
    harness.load_cases(family)[name].check(tf, recording(family)[name], tier)
