"""Listening on a port, and what the log says meanwhile."""

import logging
import re
import socket
import time
from collections.abc import Sequence
from pathlib import Path

import uvicorn

from papertag.core import progress
from papertag.core.errors import PapertagError
from papertag.server.app import create_app
from papertag.server.guard import is_loopback

log = logging.getLogger(__name__)

_QUIET_SECONDS = 3600
_GRACE_SECONDS = 30  # for the requests in hand, once the server is told to stop


def serve(
    paths: Sequence[Path], host: str, port: int, token: str | None, indexes: Sequence[Path] = ()
) -> None:
    """Answer requests until the process is told to stop."""
    with _listening(host, port) as listener, progress.shown_by(None):
        app = create_app(paths, token, indexes)
        for handler in logging.getLogger("papertag").handlers:
            handler.addFilter(Hourly())
        address, port = listener.getsockname()[:2]
        names = [served.name for served in app.state.models]
        names += [f"the index {served.name}" for served in app.state.indexes]
        announce(names, address, port, token)
        config = uvicorn.Config(
            app,
            ws="none",
            log_level="warning",
            access_log=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        uvicorn.Server(config).run([listener])


def announce(names: Sequence[str], address: str, port: int, token: str | None) -> None:
    if token is None and not is_loopback(address):
        log.warning(
            "Anyone who can reach %s can use this server, as there is no token. "
            "Set PAPERTAG_TOKEN to require one.",
            "this computer" if address in ("0.0.0.0", "::") else address,
        )
    url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    log.info("Serving %s at %s (API: %s/docs). Ctrl-C stops.", ", ".join(names), url, url)


class Hourly(logging.Filter):
    """Passes each kind of message from the library once an hour, as every request may cause it."""

    def __init__(self) -> None:
        super().__init__()
        self._due: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name in (__name__, "papertag.server.watching"):
            return True
        kind, now = re.sub(r"[\d,]+", "", str(record.msg)), time.monotonic()
        if now < self._due.get(kind, now):
            return False
        self._due = {other: due for other, due in self._due.items() if due > now}
        self._due[kind] = now + _QUIET_SECONDS
        return True


def _listening(host: str, port: int) -> socket.socket:
    """Taken before the models load, so that a port in use is reported at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # the second for a name that IDNA cannot spell
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        advice = "Choose another --port or --host"
        raise PapertagError(f"cannot listen on {host}, port {port}: {cause}. {advice}") from error
    # Connections inherit this. Without it, asyncio's own loop holds each answer back for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
