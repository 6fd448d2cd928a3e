import pytest

from tests.passes.graphs import in_loops, needs_kernels, recurrence


@needs_kernels
@pytest.mark.parametrize(("size", "batch", "is_packed"), [(40, 4, True), (40, 3, False), (5, 4, False)])
def test_a_weight_is_packed_where_that_pays(watch, size, batch, is_packed):
    states, _, _, feed = recurrence(size, batch)
    after = watch("pack_weights", states, feed).after
    assert ("PackedMatMul(" in in_loops(after)) == is_packed
    assert "PackWeight(" not in in_loops(after)
