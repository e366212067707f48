"""The memory that operations take besides their results."""

from tests.runtime.support import scratch_bytes


def test_ctc_needs_no_more_for_labels_that_lie_end_to_end(cg, cp):
    logits, lengths = cp.empty((300, 16, 8), "float32"), cp.empty(16, "int32")
    padded, joined = (
        scratch_bytes(cg.plan(cg.ctc_loss, logits, cp.empty(shape, "int32"), lengths, lengths))
        for shape in ((16, 20), (320,))
    )
    assert joined == padded


def test_one_matrix_is_not_copied_for_each_of_a_batch(cg, cp):
    a, b = cp.empty((256, 256), "float16"), cp.empty((100, 256, 64), "float16")
    assert scratch_bytes(cg.plan(cg.matmul, a, b, activation="relu")) == 0


def test_a_mask_of_the_keys_is_not_expanded_for_a_forward_call(cg, cp):
    q, mask = cp.empty((2, 4, 512, 64), "float16"), cp.empty((2, 1, 1, 512), "bool")
    assert scratch_bytes(cg.plan(cg.attention, q, q, q, bias=mask)) == 2 * 512 * 2
