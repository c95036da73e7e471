"""Checks OAuth 1.0a signatures, as both shops do. Written out, so it shares no signer's bugs."""

import base64
import hmac
import re
from urllib.parse import quote, unquote

from starlette.requests import Request

_DIGESTS = {"HMAC-SHA1": "sha1", "HMAC-SHA256": "sha256"}


def oauth_parameters(request: Request) -> dict[str, str]:
    """The query's parameters, with those of the Authorization header."""
    in_header = re.findall(r'(oauth_\w+)="([^"]*)"', request.headers.get("authorization", ""))
    return dict(request.query_params) | {name: unquote(value) for name, value in in_header}


def is_signed(request: Request, key: str) -> bool:
    parameters = oauth_parameters(request)
    given = parameters.pop("oauth_signature", "")
    digest = _DIGESTS.get(parameters.get("oauth_signature_method", ""))
    if not digest:
        return False
    pairs = sorted((_escaped(name), _escaped(value)) for name, value in parameters.items())
    url = request.url.replace(path=request.scope["raw_path"].decode(), query="")
    parts = (request.method, str(url), "&".join(map("=".join, pairs)))
    signature = hmac.digest(key.encode(), "&".join(map(_escaped, parts)).encode(), digest)
    return base64.b64encode(signature).decode() == given


def _escaped(text: str) -> str:
    return quote(text, safe="")
