import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swarmseg.boxes import Box
from swarmseg.tiling import Canvas, aligned_blocks, tile

shapes = st.tuples(*[st.integers(1, 70)] * 3)


def owners(tiling, shape):
    count = np.zeros(shape, int)
    for piece in tiling:
        assert piece.own & piece.read == piece.own == piece.own & Box.of(shape)
        count[piece.own.slices] += 1
    return count


@pytest.mark.parametrize(("overlap", "cubes"), [(13, 605), (25, 10_092)])
def test_the_small_swarm_gives_the_labs_counts_of_cubes(overlap, cubes):
    tiling = tile((108, 222, 222), 32, overlap)
    assert len(tiling) == len(list(tiling)) == cubes
    assert {piece.read.shape for piece in tiling} == {(32, 32, 32)}


@given(shapes, st.integers(8, 40), st.floats(0, 0.6))
def test_every_voxel_is_owned_exactly_once(shape, cube, share):
    assert (owners(tile(shape, cube, int(cube * share)), shape) == 1).all()


@given(shapes, st.integers(16, 64), st.integers(0, 12), st.sampled_from([4, 8]))
def test_aligned_blocks_start_on_the_stride_and_keep_their_halo(shape, block, halo, stride):
    tiling = aligned_blocks(shape, block, halo, stride)
    assert (owners(tiling, shape) == 1).all()
    for piece in tiling:
        assert not np.any(np.array(piece.read) % stride)
        wanted = piece.own.grown(halo) & Box.of(shape)
        assert wanted & piece.read == wanted


@given(shapes, shapes, shapes)
def test_the_owners_of_a_box_are_those_that_touch_it(shape, corner, sides):
    tiling, box = tile(shape, 16, 4), Box.of(sides).moved(corner)
    assert list(tiling.owning(box)) == [piece for piece in tiling if (piece.own & box).size]


def test_an_overlap_as_large_as_the_cube_is_refused():
    with pytest.raises(ValueError, match="from 0 to 31"):
        tile((64, 64, 64), 32, 32)


@pytest.mark.parametrize("on_disk", [False, True])
def test_stitching_the_tiles_of_a_volume_gives_it_back(on_disk, tmp_path):
    volume = np.arange(21 * 34 * 47, dtype=np.uint32).reshape(21, 34, 47)
    canvas = Canvas(volume.shape, volume.dtype, tmp_path / "canvas" if on_disk else None)
    for piece in tile(volume.shape, 16, 5):
        canvas.put(piece.own, volume[piece.read.slices][piece.own.within(piece.read).slices])
    np.testing.assert_array_equal(canvas.volume(), volume)
