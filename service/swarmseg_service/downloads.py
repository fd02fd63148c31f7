"""A job's files as one zip, made while it is sent."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi.responses import StreamingResponse

from swarmseg.io import stem
from swarmseg_service.schemas import Job
from swarmseg_service.uploads import stored_name

_CHUNK_BYTES = 2**20


class _Outbox(io.RawIOBase):
    """A stream that cannot seek, so that zipfile writes strictly in order."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: Any) -> int:
        self._held += data
        return len(data)

    def take(self) -> bytes:
        held, self._held = self._held, bytearray()
        return bytes(held)


def zipped(job: Job, folder: Path) -> StreamingResponse:
    name = quote(f"{stem(stored_name(job.name))}.results.zip")
    headers = {"content-disposition": f"attachment; filename*=utf-8''{name}", "x-job-id": job.id}
    return StreamingResponse(_chunks([folder / name for name in job.files]), 200, headers, "application/zip")


def _chunks(paths: list[Path]) -> Iterator[bytes]:
    outbox = _Outbox()
    with zipfile.ZipFile(outbox, "w") as archive:  # Stored: the volumes are compressed already.
        for path in paths:
            with path.open("rb") as source, archive.open(zipfile.ZipInfo.from_file(path, path.name), "w") as member:
                while chunk := source.read(_CHUNK_BYTES):
                    member.write(chunk)
                    yield outbox.take()
    yield outbox.take()
