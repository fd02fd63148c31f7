"""What the header of a DICOM file says about each slice in it."""

import math
import warnings
from typing import IO, Any, NamedTuple

import numpy as np
import pydicom
from pydicom import uid

from swarmseg.io.contiguous import DEFLATE_RATIO
from swarmseg.io.limits import check_decoded, check_shape
from swarmseg.io.listing import Name
from swarmseg.io.rescaling import Rescale

# Most scanners break the standard in some small way, and pydicom warns of each.
warnings.filterwarnings("ignore", module=r"pydicom(\.|$)")

_SYNTAXES = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


class Frame(NamedTuple):
    name: Name
    place: int | None
    """Within a file of several frames."""
    series: str
    about: str
    is_scout: bool
    is_timed: bool
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    bits: int
    syntax: uid.UID
    rescale: Rescale
    number: int | None
    position: tuple[float, ...]
    """Like the fields below, empty where the file does not say."""
    orientation: tuple[float, ...]
    pixel_mm: tuple[float, ...]
    step_mm: tuple[float, ...]


def parse(file: IO[bytes], *, pixels: bool) -> pydicom.Dataset:
    # Forced, because older files come without the preamble, and then without a transfer syntax.
    dataset = pydicom.dcmread(file, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = _SYNTAXES[bool(implicit), bool(little)]
    return dataset


def frames(name: Name, file: IO[bytes], size: int) -> list[Frame]:
    """No frames for a file that is no image, such as an index or a report."""
    header = parse(file, pixels=False)
    if "BitsAllocated" not in header:
        kind = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
        if not kind or not kind.startswith("1.") or "Image Storage" in kind.name:
            raise EOFError("it ends before its pixels")
        return []
    count, samples = int(header.get("NumberOfFrames") or 1), int(header.get("SamplesPerPixel") or 1)
    shape = (int(header.Rows), int(header.Columns), *([samples] if samples > 1 else []))
    syntax = header.file_meta.TransferSyntaxUID
    dtype = _dtype(header)
    check_shape(name.name, (count, *shape))
    check_decoded(name.name, shape, dtype.itemsize)
    needed = count * math.prod(shape[:2]) * header.BitsAllocated / 8
    if syntax.is_deflated:
        needed /= DEFLATE_RATIO
    else:
        # However well a frame compresses, it starts with a tag of 8 bytes.
        needed = file.tell() + 8 + (count * 8 if syntax.is_compressed else needed)
    if size < needed:
        raise EOFError(f"its {size:,} bytes cannot hold its pixels")
    return [_frame(name, header, place, count, shape, dtype) for place in range(count)]


def _dtype(header: pydicom.Dataset) -> np.dtype[Any]:
    kind = "f" if "PixelRepresentation" not in header else "i" if header.PixelRepresentation else "u"
    return np.dtype(f"{kind}{max(header.BitsAllocated // 8, 1)}")


def _frame(
    name: Name, header: pydicom.Dataset, place: int, count: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Frame:
    groups = [
        *header.get("PerFrameFunctionalGroupsSequence", [])[place : place + 1],
        *header.get("SharedFunctionalGroupsSequence", []),
    ]

    def numbers(sequence: str, keyword: str, holders: tuple[pydicom.Dataset, ...] = (header,)) -> tuple[float, ...]:
        """Enhanced files keep in functional groups what others keep at the top."""
        for holder in [*(item for group in groups for item in group.get(sequence, [])), *holders]:
            if (value := holder.get(keyword)) not in (None, ""):
                return tuple(map(float, np.ravel(value)))
        return ()

    measures, values = "PixelMeasuresSequence", "PixelValueTransformationSequence"
    step_mm = numbers(measures, "SpacingBetweenSlices") or numbers(measures, "SliceThickness")
    label = [
        f"{header.get('Modality', '')} {header.get('SeriesNumber') or ''}",
        header.get("SeriesDescription"),
    ]
    instance = header.get("InstanceNumber")
    return Frame(
        name,
        place if count > 1 else None,
        series=str(header.get("SeriesInstanceUID", "")),
        about=", ".join(str(part).strip() for part in label if part and str(part).strip()),
        is_scout="LOCALIZER" in (header.get("ImageType") or ""),
        is_timed=count > 1 and not step_mm and ("FrameTime" in header or "FrameTimeVector" in header),
        shape=shape,
        dtype=dtype,
        bits=int(header.get("BitsStored") or header.BitsAllocated),
        syntax=header.file_meta.TransferSyntaxUID,
        rescale=(
            (numbers(values, "RescaleSlope") or (1.0,))[0] or 1.0,
            (numbers(values, "RescaleIntercept") or (0.0,))[0],
        ),
        number=place if count > 1 else None if instance in (None, "") else int(instance),
        # The top of a file of several frames places only the first.
        position=numbers("PlanePositionSequence", "ImagePositionPatient", () if place else (header,)),
        orientation=numbers("PlaneOrientationSequence", "ImageOrientationPatient"),
        pixel_mm=numbers(measures, "PixelSpacing"),
        step_mm=step_mm,
    )
