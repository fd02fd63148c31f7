import numpy as np
import pytest

from benchmarks.server import Server
from swarmseg.io import write
from swarmseg.volume import from_array


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("service") / "data", max_upload="200MB", max_unpacked="300MB") as running:
        yield running


@pytest.fixture(scope="session")
def small(swarm, tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "small.tif"
    write(path, from_array(swarm[30:70, 30:80, 30:90], (0.6,) * 3))
    return path


@pytest.fixture(scope="session")
def slow(swarm, tmp_path_factory):
    """A scan that takes a few seconds."""
    path = tmp_path_factory.mktemp("slow") / "slow.tif"
    write(path, from_array(np.tile((swarm >> 7).astype(np.uint8), (3, 3, 3)), (0.6,) * 3))
    return path
