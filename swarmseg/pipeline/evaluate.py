"""`swarmseg.evaluate`."""

from swarmseg.evaluation.overlap import count_overlap, require_same_shape
from swarmseg.evaluation.scores import Scores, score
from swarmseg.pipeline.prepare import regrid
from swarmseg.pipeline.sources import Source, open_volume
from swarmseg.pipeline.workspace import Workspace


def evaluate(truth: Source, predicted: Source) -> Scores:
    """Score a label volume against the true one. Each is a path, a volume or an array."""
    true, found = open_volume(truth), open_volume(predicted)
    require_same_shape(found, true)
    if true.chunk and found.chunk and true.chunk != found.chunk:
        # No one order of reading suits both files.
        found = regrid(found, found.shape, Workspace())
    return score(count_overlap(true, found))
