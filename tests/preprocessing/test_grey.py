import numpy as np
import pytest

from swarmseg.preprocessing.grey import GreyScale, find_grey_scale
from swarmseg.volume import from_array


def with_metal(scan):
    scan[2:30, 3:31, 5:33] = 1e6
    scan.ravel()[:: scan.size // 97] = 1e7
    return scan


def with_nan(scan):
    scan[:, :12] = np.nan
    scan[40, 40, 40] = np.inf
    return scan


def in_much_air(scan):
    air = np.random.default_rng(0).normal(8000, 500, np.multiply(scan.shape, (2, 3, 3)))
    air[tuple(map(slice, scan.shape))] = scan
    return air


def in_nearly_flat_padding(scan):
    padded = np.pad(scan, 40)
    return padded + np.random.default_rng(0).random(padded.shape, np.float32)


@pytest.mark.parametrize(
    "change", [with_metal, with_nan, in_much_air, in_nearly_flat_padding, lambda s: np.pad(s, 37, constant_values=-3e4)]
)
def test_padding_air_nan_and_metal_do_not_move_the_scale(swarm, change):
    clean = find_grey_scale(from_array(swarm))
    changed = find_grey_scale(from_array(change(swarm.astype(np.float32))))
    np.testing.assert_allclose((changed.air, changed.bee), (clean.air, clean.bee), atol=0.08 * (clean.bee - clean.air))


def test_air_lands_near_0_and_bees_near_1(swarm, truth):
    scaled = find_grey_scale(from_array(swarm))(swarm)
    assert np.median(scaled[truth == 0]) == pytest.approx(0, abs=0.15)
    assert np.quantile(scaled[truth > 0], 0.75) == pytest.approx(1, abs=0.2)


def test_nan_is_air_and_extremes_are_held_in():
    values = np.array([[[np.nan, -np.inf, np.inf, 10, 30]]])
    assert GreyScale(10, 30)(values).ravel().tolist() == pytest.approx([0, -1, 4, 0, 1])


@pytest.mark.parametrize("value", [0, 1e9, np.nan])
def test_a_blank_scan_is_all_air(value):
    blank = np.full((3, 20, 20), value, np.float32)
    assert not find_grey_scale(from_array(blank))(blank).any()
