"""Who may ask: the holder of the token, or without one this machine's programs, and no other site's page."""

import hmac
import re
from http import HTTPStatus
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from seqindex_tools.output.rows import json_line

_ON_EVERY_ANSWER = [
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
]
_ADVICE = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}


def error_response(status: HTTPStatus, message: str) -> Response:
    return Response(json_line({"detail": message}), status, _ADVICE.get(status), "application/json")


def is_loopback(host: str) -> bool:
    """Decide from the spelling alone, because another site can make its own name resolve to this machine."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """Middleware that refuses a request before any of its body is read."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_ON_EVERY_ANSWER]
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not self._token and not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
            message = f"the Host is {host!r}; without a token, expected localhost or a loopback address"
            return error_response(HTTPStatus.FORBIDDEN, message)
        # The page holds no data, and is what asks for the token.
        if (scope["method"], scope["path"]) == ("GET", "/"):
            return None
        # A browser sends no Origin for an <audio> or a <script>, but it does say whose page is asking.
        is_own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if not is_own_site or headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return error_response(HTTPStatus.FORBIDDEN, "the pages of other sites may not use this server")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), self._token.encode())
        ):
            message = "the token is missing or wrong; expected the header Authorization: Bearer TOKEN"
            return error_response(HTTPStatus.UNAUTHORIZED, message)
        return None
