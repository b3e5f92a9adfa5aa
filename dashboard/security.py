"""Host and Origin checks, and the Content Security Policy (CSP)."""

import mimetypes

from dash import Dash
from flask import Response, abort, request


def install_security_hooks(app: Dash) -> None:
    """Install the checks. Register all callbacks first: the CSP lists their script hashes."""
    server = app.server
    # The Windows registry may map these extensions to text/plain, which `nosniff` blocks.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    mimetypes.add_type("image/svg+xml", ".svg")
    # Validating the Host header prevents DNS rebinding.
    server.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]
    directives = [
        "default-src 'self'",
        "script-src 'self' " + " ".join(app.csp_hashes()),
        "style-src 'self' 'unsafe-inline'",
        "img-src 'self' data: blob:",
        "font-src 'self' data:",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
    ]

    @server.before_request
    def reject_cross_origin_request() -> None:
        if request.origin not in (None, f"http://{request.host}"):
            abort(403)
        # Image and script requests have no Origin header. Cross-site links to "/" are allowed.
        is_cross_origin = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if is_cross_origin and request.path != "/":
            abort(403)

    @server.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = "; ".join(directives)
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "same-origin"
        return response
