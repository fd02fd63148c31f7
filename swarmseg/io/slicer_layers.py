"""3D Slicer keeps segments that overlap in separate layers, each of which numbers its own from 1."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from swarmseg.io.stored import Region, Stored


def merge_layers(stored: Stored, header: Mapping[str, str]) -> Stored:
    """One id a segment: its label value if those all differ, else its place in the list. Lower layers win."""
    numbers = itertools.takewhile(lambda n: f"Segment{n}_ID" in header, itertools.count())
    segments = [
        (int(header.get(f"Segment{n}_Layer", n)), int(header.get(f"Segment{n}_LabelValue", 1))) for n in numbers
    ]
    if not segments:
        return stored
    values = [value for _, value in segments]
    ids = values if len(set(values)) == len(values) else list(range(1, len(values) + 1))
    dtype = np.min_scalar_type(max(ids))
    tables: dict[int, dict[int, int]] = {}
    for (layer, value), segment_id in zip(segments, ids, strict=True):
        tables.setdefault(layer, {})[value] = segment_id

    def read(region: Region) -> np.ndarray:
        layers = stored.read((*region, slice(0, stored.shape[-1])))
        merged = np.zeros(layers.shape[:-1], dtype)
        for layer in sorted(tables, reverse=True):
            marked = layers[..., layer] != 0
            found, which = np.unique(layers[..., layer][marked], return_inverse=True)
            merged[marked] = np.array([tables[layer].get(int(value), 0) for value in found], dtype)[which]
        return merged

    chunk = stored.chunk and stored.chunk[:-1]
    return replace(stored, shape=stored.shape[:-1], dtype=dtype, axes="zyx", read=read, chunk=chunk)
