from dataclasses import replace

import numpy as np
import pytest
import scipy.ndimage

from swarmseg.preprocessing import resample as resampling
from swarmseg.preprocessing.resample import resample, resample_labels, working_shape
from swarmseg.preprocessing.restore import restore_labels, restore_probability
from swarmseg.volume import from_array

NOISE = np.random.default_rng(0).random((12, 18, 24), np.float32)


def test_shrinking_by_whole_factors_takes_means():
    means = NOISE.reshape(6, 2, 6, 3, 6, 4).mean(axis=(1, 3, 5))
    np.testing.assert_allclose(resample(from_array(NOISE), (6, 6, 6)), means, atol=1e-6)


def test_enlarging_interpolates_as_scipy_does():
    expected = scipy.ndimage.zoom(NOISE, (2.5, 1, 1.5), order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(resample(from_array(NOISE), expected.shape), expected, atol=1e-5)


def test_a_chunked_source_is_read_once_and_gives_the_same_values(monkeypatch):
    whole, reads = resample(from_array(NOISE), (5, 31, 7)), np.zeros(NOISE.shape, int)

    def read(box):
        reads[box.slices] += 1
        return NOISE[box.slices]

    monkeypatch.setattr(resampling, "PIECE_VOXELS", 1)
    chunked = replace(from_array(NOISE), read=read, chunk=(5, 7, 9))
    np.testing.assert_allclose(resample(chunked, (5, 31, 7)), whole, atol=1e-6)
    assert (reads == 1).all()


def test_an_axis_near_the_models_voxel_size_is_left_alone():
    assert working_shape((100, 100, 100), (1.2, 0.62, 0.3), (0.6, 0.6, 0.6)) == (200, 100, 50)


def test_labels_are_picked_and_never_averaged():
    labels = (NOISE * 1000).astype(np.uint16)
    np.testing.assert_array_equal(resample_labels(from_array(labels), (4, 6, 24)), labels[1::3, 1::3])


@pytest.mark.parametrize("shape", [(30, 18, 36), (5, 7, 50)])
def test_the_probability_comes_back_interpolated_whichever_boxes_are_read(shape):
    probability = (NOISE * 255).astype(np.uint8)
    restored = restore_probability(from_array(probability), shape)
    zoom = np.divide(shape, NOISE.shape)
    expected = scipy.ndimage.zoom(probability.astype(float), zoom, order=1, mode="nearest", grid_mode=True)
    whole = np.asarray(restored)
    np.testing.assert_allclose(whole, expected, atol=2.5)
    for box in restored.box.split((7, 5, 11)):
        np.testing.assert_array_equal(restored.read(box), whole[box.slices])


def test_restored_labels_fill_the_restored_mask_and_part_at_the_middle():
    labels = np.zeros((8, 8, 8), np.uint16)
    labels[2:6, 2:6, 1:4], labels[2:6, 2:6, 4:7] = 1, 2
    probability = from_array(np.uint8(255) * (labels > 0))
    restored = np.asarray(restore_labels(from_array(labels), probability, (32, 32, 32)))
    np.testing.assert_array_equal(restored > 0, np.asarray(restore_probability(probability, (32, 32, 32))) > 127)
    assert restored[16, 16].tolist() == [0] * 4 + [1] * 12 + [2] * 12 + [0] * 4
