import numpy as np
import pytest

import swarmseg


def line(text):
    return np.array([[[0 if mark == "." else int(mark) for mark in text]]])


def test_scores_follow_from_arithmetic():
    scores = swarmseg.evaluate(line("1111.2222.33.4444..55"), line("777..8899.6666666...."))
    # 1 and 7 match at 3/4, and 4 and 6 at 4/7. 2 is split, 3 and 4 are merged, and 5 is missed.
    assert (scores.true, scores.found, scores.matched, scores.splits, scores.merges) == (5, 4, 2, 1, 1)
    assert scores.f1_at_iou == pytest.approx({"0.5": 4 / 9, "0.6": 2 / 9, "0.7": 2 / 9, "0.8": 0, "0.9": 0})
    assert (scores.precision, scores.recall, scores.count_error) == pytest.approx((2 / 4, 2 / 5, -1 / 5))
    assert scores.panoptic_quality == pytest.approx((3 / 4 + 4 / 7) / 4.5)
    assert scores.dice == pytest.approx(2 * 13 / (16 + 14))


def test_two_empty_volumes_agree():
    scores = swarmseg.evaluate(line("...."), line("...."))
    assert (scores.f1, scores.dice, scores.count_error) == (1, 1, None)


def test_millions_of_objects_and_huge_ids_need_no_table_of_all_pairs():
    truth = np.arange(2**21, dtype=np.uint32).reshape(128, 128, 128)
    scores = swarmseg.evaluate(truth, np.where(truth > 0, 2**32 - truth.astype(np.int64), 0))
    assert (scores.matched, scores.f1) == (2**21 - 1, 1)


def test_labels_saved_as_floats_count_as_their_ids():
    assert swarmseg.evaluate(line("11.22").astype(np.float32), line("33.44")).f1 == 1


@pytest.mark.parametrize("value", [0.5, -1, np.nan])
def test_values_that_are_no_ids_are_refused(value):
    with pytest.raises(swarmseg.InputError, match="whole numbers"):
        swarmseg.evaluate(line("11"), np.full((1, 1, 2), value))


def test_volumes_of_two_shapes_are_refused():
    with pytest.raises(swarmseg.InputError, match=r"1×1×3 but .* 1×1×2"):
        swarmseg.evaluate(line("11"), line("111"))
