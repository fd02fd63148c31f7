"""One-line errors for files that a library cannot read."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from swarmseg.errors import InputError


def damaged(name: str, cause: str) -> InputError:
    return InputError(f"{name} is damaged or truncated ({cause}); copy or export it again.")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Blame the file for whatever goes wrong: given damaged bytes, decoders raise errors of every type."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError as error:
        # Messages quote names from inside the file, which may hold line breaks.
        error.args = (" ".join(str(error).splitlines()),)
        raise
    except (FileNotFoundError, PermissionError) as error:
        part = Path(error.filename).name if error.filename else name
        where = name if part == name else f"{part}, which {name} needs"
        raise InputError(f"Cannot open {where}: {error.strerror or 'no such file'}.") from error
    except Exception as error:
        raise damaged(name, textwrap.shorten(str(error), 200) or type(error).__name__) from error
