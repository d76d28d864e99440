"""Serves the page's files, and answers its requests, on the loopback interface until Ctrl-C."""

import errno
import logging
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import flask
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, ConfigDict, ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge
from werkzeug.serving import make_server

from puzzlebench import report
from puzzlebench.api import UserError
from puzzlebench.person import screens
from puzzlebench.person.player import Attempt, Place, Player
from puzzlebench.person.screens import Screen, review
from puzzlebench.store.episodes import PlayedElsewhere
from puzzlebench.study.redaction import Redactor

HOST = "127.0.0.1"
LONGEST_REQUEST = 100_000  # bytes

_OWN_FILES = Path(__file__).with_name("static")
_REPORT_FILES = Path(report.__file__).with_name("static")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
}
_NO_TOKEN = "Open the address that `puzzlebench play` printed. It changes each time that it starts."

# Does a piece of work on the thread that owns the games and the database, and returns its result.
Runner = Callable[[Callable[[], Screen]], Screen]


class _Place(BaseModel):
    model_config = ConfigDict(strict=True)

    tier: str
    position: int = 0
    practice: bool = False

    @property
    def place(self) -> Place:
        return Place(self.tier, self.position, self.practice)


class _Turn(_Place):
    turn: int
    reply: str | None  # None gives up


def _tiers(player: Player, body: object) -> Screen:
    return screens.tier_list(player)


def _levels(player: Player, body: object) -> Screen:
    return screens.level_list(player, _Place.model_validate(body).tier)


def _open(player: Player, body: object) -> Screen:
    return _screen(player, player.open(_Place.model_validate(body).place))


def _practise(player: Player, body: object) -> Screen:
    return _screen(player, player.practise(_Place.model_validate(body).place))


def _turn(player: Player, body: object) -> Screen:
    turn = _Turn.model_validate(body)
    try:
        return _screen(player, player.take_turn(turn.place, turn.turn, turn.reply))
    except PlayedElsewhere as problem:
        return _open(player, body) | {"problem": str(problem)}


def _screen(player: Player, attempt: Attempt) -> Screen:
    if attempt.is_over:
        return screens.heading(player, attempt) | {"review": review(player, attempt)}
    return screens.heading(player, attempt) | screens.turn_to_play(player, attempt)


_ACTIONS = {"tiers": _tiers, "levels": _levels, "open": _open, "practise": _practise, "turn": _turn}


def make_app(player: Player, token: str, run: Runner, redactor: Redactor) -> flask.Flask:
    """Build the web application.

    Every path begins with the token, so the page's relative addresses all carry it.
    """
    app = flask.Flask(__name__, static_folder=None)
    # Another site's name can be made to point at this machine, so only our own are answered.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=LONGEST_REQUEST)

    @app.before_request
    def require_token() -> ResponseReturnValue | None:
        given = flask.request.path.split("/")[1]
        if secrets.compare_digest(given.encode(), token.encode()):
            return None
        return _refusal(_NO_TOKEN, 403)

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.get(f"/{token}/")
    @app.get(f"/{token}/<name>")
    def file(name: str = "index.html") -> flask.Response:
        return flask.send_from_directory(_OWN_FILES, name)

    @app.get(f"/{token}/report/<name>")
    def report_file(name: str) -> flask.Response:
        return flask.send_from_directory(_REPORT_FILES, name)

    @app.post(f"/{token}/api/<any({', '.join(_ACTIONS)}):action>")
    def act(action: str) -> Screen:
        body = flask.request.get_json()
        return run(lambda: _ACTIONS[action](player, body))

    app.register_error_handler(Exception, lambda error: _explained(error, redactor))
    app.json.sort_keys = False  # type: ignore[attr-defined]  # a game orders its own choices
    return app


def _explained(error: Exception, redactor: Redactor) -> flask.Response:
    if isinstance(error, RequestEntityTooLarge):
        return _refusal(f"That is too long. The limit is {LONGEST_REQUEST:,} bytes.", 413)
    if isinstance(error, HTTPException):
        return _refusal(error.description, error.code or 400)
    if isinstance(error, ValidationError) and error.title in (_Place.__name__, _Turn.__name__):
        return _refusal("That request is not one that the page makes.", 400)
    if isinstance(error, UserError):
        return _refusal(redactor.message(error), 422)
    # A plugin's own message could hold anything, even a solution, so the page does not get it.
    flask.current_app.logger.error("a request failed", exc_info=error)
    return _refusal("That failed on an error in the game or in puzzlebench. See the terminal.", 500)


def _refusal(message: Any, status: int) -> flask.Response:
    return flask.Response(message, status, mimetype="text/plain")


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
    """Call `on_ready` with the page's address, and return only by an exception such as Ctrl-C.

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
