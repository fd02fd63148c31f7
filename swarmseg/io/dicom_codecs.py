"""A pydicom plugin that decodes the JPEG family with imagecodecs.

pydicom's usual plugin for lossless JPEG, the compression that CT archives use most, is GPL.
"""

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

_LABEL = "swarmseg"
_CODECS = {
    syntax: codec
    for syntaxes, codec in [
        (uid.JPEGTransferSyntaxes, "jpeg_decode"),
        (uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
        (
            [uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K],
            "jpeg2k_decode",
        ),
    ]
    for syntax in syntaxes
}


def plugin_for(syntax: uid.UID) -> str:
    """The plugin to ask pydicom for; empty where it needs none."""
    return _LABEL if syntax in _CODECS else ""


def is_available(syntax: str) -> bool:
    return syntax in _CODECS


def decode_frame(source: bytes, runner: DecodeRunner) -> bytes:
    pixels: np.ndarray = getattr(imagecodecs, _CODECS[runner.transfer_syntax])(source)
    if runner.samples_per_pixel > 1:
        runner.set_option("photometric_interpretation", "RGB")
        runner.set_option("planar_configuration", 0)
    return pixels.astype(runner.pixel_dtype, copy=False).tobytes()


for _syntax in _CODECS:
    get_decoder(_syntax).add_plugin(_LABEL, (__name__, decode_frame.__name__))
