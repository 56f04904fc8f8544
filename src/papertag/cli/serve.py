"""`papertag serve`."""

from pathlib import Path
from typing import Annotated

import typer


def serve(
    models: Annotated[
        list[Path],
        typer.Argument(metavar="MODEL...", help="Trained models. A file's stem is its name."),
    ],
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 is everywhere.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")
    ] = 8000,
    token: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            envvar="PAPERTAG_TOKEN",
            help="Require this bearer token. The variable keeps it out of the list of processes.",
        ),
    ] = None,
) -> None:
    """Serve models over HTTP, with a page for reviewing tags.

    There is a JSON API, and Annif's. A model whose file is replaced is loaded again.
    """
    from papertag.server import running

    running.serve(models, host, port, token)
