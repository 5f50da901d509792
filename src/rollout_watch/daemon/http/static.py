"""The files of the page at `/`. They hold nothing about the cluster: the page reads that from /v1."""

from pathlib import Path

from aiohttp import web

_FOLDER = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With these two, the browser refuses to turn any string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # The modules of two versions must not be mixed after an upgrade.
    "Cache-Control": "no-cache",
}

PAGE_FILES = {
    "/" if file.name == "index.html" else f"/page/{file.name}": (file.read_bytes(), _TYPES[file.suffix])
    for file in _FOLDER.iterdir()
    if file.suffix in _TYPES
}


async def page_file(request: web.Request) -> web.Response:
    body, content_type = PAGE_FILES[request.path]
    return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)
