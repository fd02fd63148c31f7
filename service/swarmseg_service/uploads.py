"""Streaming an upload to disk, within the limits."""

import asyncio
import os
import re
import shutil
from pathlib import Path
from typing import IO

from fastapi import HTTPException, Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool

from swarmseg_service.settings import Settings

_BUFFER_BYTES = 2**20
_SILENT_SECONDS = 120
_MOST_HEADER_BYTES = 2**14
_HOW = "Send the scan as `curl -F file=@scan.tif`, or as the raw body with ?name=scan.tif."


def check_room(settings: Settings, total: int, to_come: int) -> None:
    if total > settings.max_upload:
        raise HTTPException(413, f"This server takes uploads of {int(settings.max_upload):,} bytes at most.")
    if shutil.disk_usage(settings.data).free - to_come < settings.min_free_disk:
        raise HTTPException(507, "The server's disk is too full for this upload. Delete old jobs, and try again.")


def stored_name(name: str) -> str:
    """A name that any file system holds as it is. The suffix, which tells the format, survives."""
    plain = re.sub(r"[^\w.,+()= -]", "_", re.split(r"[/\\]", name)[-1])
    plain = plain.encode()[-200:].decode(errors="ignore").strip(". ")
    reserved = re.match(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", plain, re.IGNORECASE)
    return f"_{plain}" if reserved else plain or "scan"


async def receive(request: Request, name: str | None, folder: Path, settings: Settings) -> str:
    """Store the request's scan in the folder, under `stored_name`, and return the name that it came with."""
    kind, options = parse_options_header(request.headers.get("content-type"))
    multipart = kind.lower() == b"multipart/form-data"
    if not (options.get(b"boundary") if multipart else name):
        raise HTTPException(422, f"The upload has no file name. {_HOW}")
    folder.mkdir(parents=True)
    with (folder / ".arriving").open("wb") as file:
        try:
            form = _Form(options[b"boundary"], file) if multipart else None
            await _stream(request, form.parser if form else file, settings)
        except FormParserError as error:
            raise HTTPException(422, f"The form is malformed. {_HOW}") from error
        if form and not (form.whole and form.name is not None):
            raise HTTPException(422, f"The form is cut short, or holds no file. {_HOW}")
        file.flush()
        await run_in_threadpool(os.fsync, file.fileno())
    name = name or (form and form.name) or "scan"
    Path(file.name).rename(folder / stored_name(name))
    return name[-1000:]


async def _stream(request: Request, sink: IO[bytes] | MultipartParser, settings: Settings) -> None:
    total, buffer, chunks = 0, bytearray(), request.stream()
    while True:
        try:
            chunk = await asyncio.wait_for(anext(chunks, None), _SILENT_SECONDS)
        except TimeoutError as error:
            raise HTTPException(408, f"The upload was silent for {_SILENT_SECONDS} seconds.") from error
        buffer += chunk or b""
        if chunk is None or len(buffer) >= _BUFFER_BYTES:
            total += len(buffer)
            check_room(settings, total, len(buffer))
            await run_in_threadpool(sink.write, bytes(buffer))
            buffer.clear()
        if chunk is None:
            return


class _Form:
    """A form of one file. FastAPI's own would spool the whole body, of any size, before we saw it."""

    def __init__(self, boundary: bytes, file: IO[bytes]) -> None:
        self.name: str | None = None
        self.whole = False
        self._file, self._headers = file, bytearray()
        self.parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._headers.clear,
                "on_header_value": self._header,
                "on_header_end": lambda: self._header(b"\n", 0, 1),
                "on_headers_finished": self._begin,
                "on_part_data": self._data,
                "on_end": lambda: setattr(self, "whole", True),
            },
        )

    def _header(self, data: bytes, start: int, end: int) -> None:
        self._headers += data[start:end]
        if len(self._headers) > _MOST_HEADER_BYTES:
            raise FormParserError

    def _begin(self) -> None:
        if self.name is not None:
            raise HTTPException(422, "The form must hold one file and no more. Options go into the query.")
        for line in bytes(self._headers).split(b"\n"):
            if (name := parse_options_header(line)[1].get(b"filename")) is not None:
                self.name = name.decode(errors="replace")
        if self.name is None:
            raise HTTPException(422, f"The form has a field that is no file; options go into the query. {_HOW}")

    def _data(self, data: bytes, start: int, end: int) -> None:
        self._file.write(memoryview(data)[start:end])
