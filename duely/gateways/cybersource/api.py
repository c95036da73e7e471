"""Requests under CyberSource's JWT authentication, and its replies, encrypted or not."""

import hashlib
import json
from base64 import b64decode, b64encode
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

from duely import real_time
from duely.gateways.cybersource import encryption
from duely.gateways.cybersource.options import CyberSourceOptions
from duely.gateways.replies import Json, Reply
from duely.gateways.wire import Wire

UNDECRYPTED = Reply(None, code="cybersource.response_mle_key is not set, or is the wrong key")
"""Whatever its HTTP status was, it proves no more than a reply that was lost."""

_TOKEN_SECONDS = 120


class Api:
    def __init__(self, options: CyberSourceOptions) -> None:
        self._options = options
        self._wire = Wire(options.url, options.timeout, lambda _: None)
        theirs, ours = options.mle_certificate, options.response_mle_key
        self._request_key = encryption.recipient(theirs) if theirs else None
        self._response_key = encryption.private_key(ours.get_secret_value()) if ours else None

    async def get(self, path: str) -> Reply:
        return self._read(await self._wire.request("GET", path, headers=self._signed("GET", path)))

    async def post(self, path: str, *, text: bool = False, **fields: Any) -> Reply:
        """With `text`, a success arrives as `body["text"]`."""
        body = json.dumps(fields).encode()
        if self._request_key and path.startswith("/pts/"):
            sealed = encryption.encrypted(body, self._request_key)
            body = json.dumps({"encryptedRequest": sealed}).encode()
        digest = b64encode(hashlib.sha256(body).digest()).decode()
        headers = self._signed("POST", path, digest=digest, digestAlgorithm="SHA-256")
        reply = await self._wire.request("POST", path, text=text, content=body, headers=headers)
        return self._read(reply, text=text)

    def _signed(self, method: str, path: str, **digest: str) -> Json:
        import jwt

        options, now = self._options, real_time.seconds()
        claims = {
            **digest,
            "iat": now,
            "exp": now + _TOKEN_SECONDS,
            "iss": options.merchant_id,
            "jti": str(uuid4()),
            "request-method": method,
            "request-host": urlsplit(options.url).netloc,
            "request-resource-path": path,
            "v-c-jwt-version": "2",
            "v-c-merchant-id": options.merchant_id,
        }
        if options.response_mle_key_id:
            claims["v-c-response-mle-kid"] = options.response_mle_key_id
        secret = b64decode(options.shared_secret.get_secret_value())
        token = jwt.encode(claims, secret, "HS256", {"kid": options.key_id})
        return {"authorization": f"Bearer {token}", "content-type": "application/json"}

    def _read(self, reply: Reply, *, text: bool = False) -> Reply:
        """Any reply may be encrypted, an error too."""
        is_text = text and reply.ok
        envelope = _object_in(reply.body["text"]) if is_text else reply.body
        if not envelope or "encryptedResponse" not in envelope:
            return _explained(reply)
        sealed, key = str(envelope["encryptedResponse"]), self._response_key
        if not (plain := key and encryption.decrypted(sealed, key)):
            return UNDECRYPTED
        content = plain.decode(errors="replace")
        body = {"text": content} if is_text else _object_in(content)
        return _explained(replace(reply, body=body)) if body else Reply.unreadable(reply.status)

    async def close(self) -> None:
        await self._wire.close()


def _object_in(text: str) -> Json | None:
    try:
        parsed = json.loads(text)
    except ValueError:
        return None
    return parsed if isinstance(parsed, dict) else None


def _explained(reply: Reply) -> Reply:
    """Payments, tokens and authentication each have their own shape of error."""
    body = reply.body
    [listed, *_] = body.get("errors") or [body]
    error = body.get("errorInformation") or body.get("response") or listed
    code = error.get("reason") or error.get("type")
    message = error.get("message") or error.get("rmsg")
    fields = [each["field"] for each in error.get("details") or () if "field" in each]
    if message and fields:
        message = f"{message} ({', '.join(fields)})"
    return replace(reply, code=str(code)[:64] if code else reply.code, message=message)
