"""Refuses requests that are not the user's own, before Streamlit sees them."""

import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mnistlab.dashboard import settings

LOCAL_NAMES = ("127.0.0.1", "localhost", "::1")

_HEADERS = {
    # Whatever text reaches a page, the browser fetches nothing from another host.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'",
    "Referrer-Policy": "same-origin",
}


class Guard:
    """Without a token, only this machine under a local name. With one, whoever has it.

    The token is the first part of the path, not a cookie, which other local servers would also be sent.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if refusal := _refusal(scope):
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close", "code": 1008})
            return await PlainTextResponse(refusal, 403)(scope, receive, send)
        if token := settings.current.token:
            path = scope["path"].removeprefix(f"/{token}")
            scope = {**scope, "path": path, "raw_path": path.encode()}
        # The origin has passed. Streamlit would look up this machine's public address to judge a proxy's.
        scope = {**scope, "headers": [(name, value) for name, value in scope["headers"] if name != b"origin"]}

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        return await self._app(scope, receive, send_with_headers)


def _refusal(scope: Scope) -> str | None:
    headers, token = Headers(scope=scope), settings.current.token
    host = headers.get("host", "")
    try:
        name, origin = urlsplit(f"//{host}").hostname, urlsplit(headers.get("origin", f"//{host}")).netloc
    except ValueError:
        return "The Host or Origin header is malformed."
    if token and not secrets.compare_digest(scope["path"].encode()[: len(token) + 2], f"/{token}/".encode()):
        return "This dashboard needs its token. Open the whole address that mnistlab printed."
    if not token and not (name in LOCAL_NAMES and (scope.get("client") or [""])[0] in LOCAL_NAMES):
        return "This dashboard serves only its own machine. To share it, run `mnistlab explore --host`."
    if origin not in (host, token and headers.get("x-forwarded-host")) or not origin:
        return "Requests from other sites are refused."
    return None
