from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from swarmseg.errors import InputError
from swarmseg.volume import from_array, parse_voxel_size

ARRAY = np.arange(4 * 5 * 6).reshape(4, 5, 6)


@given(basic_indices(ARRAY.shape))
def test_a_volume_is_indexed_like_an_array(key):
    np.testing.assert_array_equal(from_array(ARRAY)[key], ARRAY[key], strict=True)


def test_only_what_is_indexed_is_read():
    boxes, volume = [], from_array(ARRAY)
    replace(volume, read=lambda box: boxes.append(box) or volume.read(box))[1:3, 2]
    assert boxes == [((1, 2, 0), (3, 3, 6))]


@given(st.tuples(*[st.integers(1, 7)] * 3), st.integers(1, 200))
def test_pieces_cover_the_volume_once_and_cut_no_chunk(chunk, voxels):
    count = np.zeros(ARRAY.shape, int)
    for box in replace(from_array(ARRAY), chunk=chunk).pieces(voxels):
        count[box.slices] += 1
        assert not np.any(np.array(box.start) % chunk)
    assert (count == 1).all()


@pytest.mark.parametrize(
    ("size", "expected"), [("0.6", (0.6, 0.6, 0.6)), ("1.2, 0.6,0.5", (1.2, 0.6, 0.5)), (2, (2, 2, 2))]
)
def test_a_voxel_size_is_one_length_or_three(size, expected):
    assert parse_voxel_size(size) == expected


@pytest.mark.parametrize("size", ["0,6", "", "0", "-1", "nan", "inf", "1,2,3,4", "big", "0,6,0,6,0,6"])
def test_other_voxel_sizes_are_refused(size):
    with pytest.raises(InputError, match="decimal point"):
        parse_voxel_size(size)


@pytest.mark.parametrize("array", [np.zeros((4, 4)), np.zeros((0, 4, 4)), np.zeros((2, 2, 2), complex)])
def test_arrays_that_are_no_volume_are_refused(array):
    with pytest.raises(InputError, match="Expected"):
        from_array(array)
