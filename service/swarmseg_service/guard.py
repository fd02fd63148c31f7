"""What every request passes before a route sees it: the path prefix, the token, and the log."""

import hashlib
import hmac
import logging
import time

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = logging.getLogger("swarmseg")

PAGE_HEADER = "x-swarmseg-page"
_OPEN_PATHS, _OPEN_FOLDERS = ("/", "/healthz"), ("/static/", "/viewer/", "/swagger/")
_METHODS = ("GET", "HEAD", "POST", "DELETE")
_HEADERS = {
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "content-security-policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'self'",
    "cache-control": "private, no-cache",
}


def cookie_for(token: str) -> tuple[str, str]:
    """The cookie's name and value. Browsers send it to every port of a host, so it must not reveal the token."""
    name, value = (hmac.new(token.encode(), use, hashlib.sha256).hexdigest() for use in (b"name", b"value"))
    return f"swarmseg-{name[:8]}", value


class Guard:
    def __init__(self, app: ASGIApp, token: str, prefix: str, registry: CollectorRegistry) -> None:
        self.app, self.token, self.prefix, self.cookie = app, token, prefix, cookie_for(token)
        self.requests = Counter("swarmseg_requests", "Requests.", ["method", "route", "status"], registry=registry)
        self.seconds = Histogram("swarmseg_request_seconds", "Time to answer.", ["route"], registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        began, status, app = time.monotonic(), 500, self.app

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        # A proxy may or may not have taken the prefix off.
        if self.prefix and scope["path"] == self.prefix:
            app = RedirectResponse(f"{self.prefix}/")
        elif scope["path"].startswith(f"{self.prefix}/"):
            scope["path"] = scope["path"].removeprefix(self.prefix)
        if app is self.app and not self._allows(HTTPConnection(scope)):
            detail = "Send the server's token, as the header `Authorization: Bearer TOKEN`."
            app = JSONResponse({"detail": detail}, 401, {"www-authenticate": "Bearer"})
        try:
            await app(scope, receive, answer)
        finally:
            self._record(scope, status, time.monotonic() - began)

    def _allows(self, request: HTTPConnection) -> bool:
        if request.scope["path"] in _OPEN_PATHS or request.scope["path"].startswith(_OPEN_FOLDERS):
            return True
        if "authorization" in request.headers:
            scheme, _, token = request.headers["authorization"].partition(" ")
            return scheme.lower() == "bearer" and _same(token.strip(), self.token)
        # SameSite lets other ports and subdomains through. They cannot add a header, or hide where they are from.
        from_page = request.scope["method"] in ("GET", "HEAD") or PAGE_HEADER in request.headers
        from_here = request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        return from_page and from_here and _same(request.cookies.get(self.cookie[0], ""), self.cookie[1])

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # Only the route's pattern: a path or a query could hold a token that was put there by mistake.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self.requests.labels(method, route, status).inc()
        self.seconds.labels(route).observe(seconds)
        facts = {"method": method, "route": route, "status": status, "seconds": round(seconds, 4)}
        log.log(logging.DEBUG if method == "GET" and status < 400 else logging.INFO, "request", extra=facts)


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())
