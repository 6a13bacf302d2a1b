"""The HTTP server: on loopback only, for requests that have the token and come from its own page."""

import json
import secrets
import socket
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from lineal.app.api import Api, Json
from lineal.errors import LinealError, LinealWarning

_LOOPBACK = "127.0.0.1"
_STATIC = Path(__file__).with_name("static")
# Windows's registry often has a wrong type for scripts.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = [
    (
        "Content-Security-Policy",
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]
_MOST_BYTES = 2**23
_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


class Guard:
    """Refuses other host names (DNS rebinding), other sites' pages, and addresses without the token.

    `ticket` leads to the token once. The browser is started with it, as other users can read command lines.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token
        self.ticket: str | None = secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._answer(Headers(scope=scope), scope["path"]) or self.app)(scope, receive, send)

    def _answer(self, headers: Headers, path: str) -> Response | None:
        host, key = headers.get("host", ""), path[1:].partition("/")[0].encode(errors="replace")
        own = f"http://{host}"
        if host.partition(":")[0] not in (_LOOPBACK, "localhost") or headers.get("origin", own) != own:
            return PlainTextResponse("This server answers only its own page.", 403)
        if self.ticket and secrets.compare_digest(key, self.ticket.encode()):
            self.ticket = None
            return RedirectResponse(f"/{self.token}/")
        if not secrets.compare_digest(key, self.token.encode()):
            return PlainTextResponse(
                "Open the whole address that `lineal label` printed in the terminal.", 403
            )
        return None


def _json(content: Json, status: int = 200) -> Response:
    return Response(json.dumps(content), status, media_type="application/json")


def _answer(call: Callable[[Json], Json], body: bytes) -> Response:
    notes: list[str] = []
    _notes.set(notes)
    try:
        request = json.loads(body)
    except ValueError, RecursionError:
        request = None
    try:
        if not isinstance(request, dict):
            raise LinealError("The request is not a JSON object.")
        return _json(call(request) | {"notes": list(dict.fromkeys(notes))})
    except LinealError as error:
        return _json({"error": str(error)}, 400)
    except OSError as error:
        return _json({"error": f"Cannot write {error.filename or 'a file'}: {error.strerror or error}."}, 409)


def build_app(api: Api, token: str) -> Guard:
    files = {file.name: file for file in _STATIC.iterdir() if file.suffix in _TYPES}
    pictures: dict[str, Callable[[int], bytes]]
    pictures = {"small": api.previews.small, "large": api.previews.large, "heat": api.heat_map}

    def static(request: Request) -> Response:
        if (file := files.get(request.path_params.get("name", "index.html"))) is None:
            return PlainTextResponse("There is no such file.", 404)
        return Response(file.read_bytes(), media_type=_TYPES[file.suffix])

    def picture(request: Request) -> Response:
        kind, photo = request.path_params["kind"], request.path_params["photo"]
        if kind not in pictures or not (photo.isdecimal() and len(photo) < 12 and int(photo) < api.n_photos):
            return PlainTextResponse("There is no such photo.", 404)
        try:
            content = pictures[kind](int(photo))
        except LinealError as error:
            return PlainTextResponse(str(error), 422)
        return Response(content, media_type="image/png" if kind == "heat" else "image/jpeg")

    async def call(request: Request) -> Response:
        if (function := api.calls.get(request.path_params["name"])) is None:
            return _json({"error": "There is no such call."}, 404)
        if int(request.headers.get("content-length", _MOST_BYTES)) >= _MOST_BYTES:
            return _json({"error": "The request is too long."}, 413)
        return await run_in_threadpool(_answer, function, await request.body())

    routes = [
        Route("/", static),
        Route("/{name}", static),
        Route("/photos/{photo}/{kind}", picture),
        Route("/api/{name}", call, methods=["POST"]),
    ]
    return Guard(Starlette(routes=[Mount(f"/{token}", routes=routes)]), token)


@contextmanager
def warnings_to_page() -> Iterator[None]:
    """Warnings go with the answer to the request that raised them. Enter this before any thread starts."""
    with warnings.catch_warnings():
        show = warnings.showwarning

        def route(message: Any, category: type[Warning], *more: Any, **named: Any) -> None:
            if (notes := _notes.get()) is None:
                show(message, category, *more, **named)
            else:
                notes.append(str(message))

        warnings.filterwarnings("ignore", module=r"PIL\.")
        warnings.simplefilter("always", LinealWarning)
        warnings.showwarning = route
        yield


@contextmanager
def serving(api: Api, port: int) -> Iterator[tuple[str, str]]:
    """Serve on another thread. Gives the page's address, and one that leads there only once."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise LinealError(
            f"Port {port} is in use or not allowed. Leave --port out to get a free one."
        ) from error
    app = build_app(api, secrets.token_urlsafe(24))
    quiet: dict[str, Any] = {"log_config": None, "access_log": False, "server_header": False}
    config = uvicorn.Config(app, headers=_HEADERS, lifespan="off", ws="none", proxy_headers=False, **quiet)
    server, home = uvicorn.Server(config), f"http://{_LOOPBACK}:{listener.getsockname()[1]}"
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    with listener:
        thread.start()
        try:
            yield f"{home}/{app.token}/", f"{home}/{app.ticket}"
        finally:
            server.should_exit = True
            thread.join()
