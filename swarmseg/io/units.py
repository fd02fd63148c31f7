"""Lengths as files spell them."""

import math
from collections.abc import Iterable

from swarmseg.boxes import Spacing, as_spacing

# Inches are left out: in a picture file they are a print size. A Latin-1 µ is no UTF-8, and arrives replaced.
_SPELLINGS = {
    1e-6: ("nm", "nanometer", "nanometre"),
    1e-3: (
        "um",
        "\N{REPLACEMENT CHARACTER}m",
        "μm",
        "\\u00b5m",
        "\\u03bcm",
        "micron",
        "micrometer",
        "micrometre",
    ),
    1.0: ("mm", "millimeter", "millimetre"),
    10.0: ("cm", "centimeter", "centimetre"),
    1000.0: ("m", "meter", "metre"),
}
_MILLIMETRES = {spelling: mm for mm, spellings in _SPELLINGS.items() for spelling in spellings}

FLOAT32_DIGITS = 7


def millimetres(unit: object) -> float:
    """How long a unit is; NaN for one that is no length, such as "pixel"."""
    # Case folding also turns the micro sign into the Greek letter.
    spelling = str(unit).strip().casefold()
    return _MILLIMETRES.get(spelling.removesuffix("s") if len(spelling) > 2 else spelling, math.nan)


def calibration(sides_mm: Iterable[float], digits: int = 12) -> Spacing | None:
    """A voxel size without the noise of binary fractions; None unless all three sides are known."""
    sides = as_spacing(float(f"{abs(side):.{digits}g}") for side in sides_mm)
    return sides if all(0 < side < math.inf for side in sides) else None
