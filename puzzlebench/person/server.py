"""Serves the page on the loopback interface until Ctrl-C."""

import errno
import logging
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue

from werkzeug.serving import make_server

from puzzlebench.api import UserError
from puzzlebench.person.app import make_app
from puzzlebench.person.player import Player
from puzzlebench.person.screens import Screen
from puzzlebench.study.redaction import Redactor

HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """Port 0 stands for any that is free."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else "is not open to this user"
        raise UserError(
            f"port {port} {cause}; choose another with --port, or give --port 0 for any free one"
        ) from None


def serve(
    listener: socket.socket, player: Player, redactor: Redactor, on_ready: Callable[[str], None]
) -> None:
    """Calls `on_ready` with the page's address, and returns only by an exception such as Ctrl-C.

    Connections get a thread each, since a browser holds several open. Their work is done on this
    one, so that no game has to be thread-safe and Ctrl-C can stop a solver.
    """
    waiting: SimpleQueue[tuple[Callable[[], Screen], Future[Screen]]] = SimpleQueue()

    def run(work: Callable[[], Screen]) -> Screen:
        future: Future[Screen] = Future()
        waiting.put((work, future))
        return future.result()

    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)  # it would print every move
    token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    app = make_app(player, token, run, redactor)
    server = make_server(HOST, port, app, threaded=True, fd=listener.fileno())
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        on_ready(f"http://{HOST}:{port}/{token}/")
        while True:
            work, future = waiting.get()
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)
    finally:
        server.shutdown()
