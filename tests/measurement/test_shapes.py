import numpy as np
import pytest
from skimage.measure import regionprops

from swarmseg.measurement.shapes import measure_shapes
from swarmseg.volume import Volume, from_array


def test_volume_centroid_and_axis_agree_with_scikit_image(truth):
    voxel = (1.2, 0.6, 0.5)
    shapes = measure_shapes(from_array(truth), truth.max(), voxel)
    for region in regionprops(truth, spacing=voxel):
        row = region.label - 1
        assert shapes.voxels[row] == region.num_pixels
        np.testing.assert_allclose(shapes.centroid[row] * voxel, region.centroid)
        assert abs(np.linalg.eigh(region.inertia_tensor)[1][:, 0] @ shapes.axis[row]) == pytest.approx(1)


def test_a_bar_is_as_long_as_its_voxels_and_knows_whether_it_is_cut():
    labels = np.zeros((20, 20, 20), np.uint16)
    labels[2:12, 3:5, 3:5], labels[15:17, 8:10, 6:20] = 1, 3
    shapes = measure_shapes(from_array(labels), 3, (2.0, 0.5, 0.25))
    np.testing.assert_allclose(shapes.length[:2], [20, 0])
    assert shapes.voxels.tolist() == [40, 0, 56]
    assert shapes.at_edge.tolist() == [False, False, True]


def test_measurements_do_not_depend_on_how_the_volume_is_walked(truth, monkeypatch):
    whole = measure_shapes(from_array(truth), truth.max())
    monkeypatch.setattr(Volume, "pieces", lambda volume: volume.box.split((17, 23, 29)))
    for part, expected in zip(measure_shapes(from_array(truth), truth.max()), whole, strict=True):
        np.testing.assert_array_equal(part, expected)
