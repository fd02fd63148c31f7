"""`swarmseg serve`."""

from pathlib import Path
from typing import Annotated

from typer import Option


def serve(
    host: Annotated[str | None, Option(help="0.0.0.0 serves other machines too.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, Option(help="0 takes any free port.", show_default="8000")] = None,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="Where jobs are kept.", show_default="your data folder")
    ] = None,
    model: Annotated[list[str] | None, Option(help="Offer this model too. The first is the default.")] = None,
    prefix: Annotated[str | None, Option(help="The path under which a proxy serves this, such as /bees.")] = None,
    device: Annotated[str | None, Option(metavar="auto|cpu|cuda", help="Where the network runs.")] = None,
) -> None:
    """Start the HTTP service and its web page."""
    from swarmseg_service import server
    from swarmseg_service.settings import load_settings

    server.serve(load_settings(host=host, port=port, data=data, models=model, prefix=prefix, device=device))
