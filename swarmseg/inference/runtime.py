"""A network made ready to run."""

import threading
from collections.abc import Callable

import numpy as np

from swarmseg.model.folder import Model

Runtime = Callable[[np.ndarray], np.ndarray]
"""From scaled grey values (z, y, x) to the output in model.layout, which holds until the thread's next call."""

_KEPT = 4
_ready: dict[tuple[str, str], Runtime] = {}
_starting = threading.Lock()


def runtime_for(model: Model, device: str) -> Runtime:
    """OpenVINO on "cpu" and torch on "cuda". The last few stay warm."""
    key = model.digest, device
    with _starting:
        if key not in _ready:
            if len(_ready) >= _KEPT:
                del _ready[next(iter(_ready))]
            _ready[key] = _start(model, device)
        return _ready[key]


def _start(model: Model, device: str) -> Runtime:
    if device == "cpu":
        from swarmseg.inference.on_openvino import openvino_runtime

        return openvino_runtime(model)

    from swarmseg.inference.on_torch import torch_runtime
    from swarmseg.model.network import load_network

    return torch_runtime(load_network(model).to(device))
