"""CyberSource's settings, and requests under its JWT authentication."""

import hashlib
import json
import os
import time
from base64 import b64decode, b64encode, urlsafe_b64encode
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit
from uuid import uuid4

from pydantic import AfterValidator, SecretStr

from duely.billing.values import Text
from duely.gateways.options import Secret, TwoHostOptions
from duely.gateways.replies import Json, Reply
from duely.gateways.wire import Wire

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

_TOKEN_SECONDS = 120


def _base64(secret: SecretStr) -> SecretStr:
    try:
        b64decode(secret.get_secret_value(), validate=True)
    except ValueError:
        raise ValueError("must be the Base64 text that CyberSource gave") from None
    return secret


def _recipient(pem: str) -> "tuple[RSAPublicKey, str]":
    """The certificate's key, and the serial number by which CyberSource knows it."""
    from cryptography import x509
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

    try:
        certificate = x509.load_pem_x509_certificate(pem.encode())
    except ValueError:
        raise ValueError("must be the text of a PEM certificate") from None
    key = certificate.public_key()
    if not isinstance(key, RSAPublicKey):
        raise ValueError("must be a certificate for an RSA key")
    named = certificate.subject.get_attributes_for_oid(x509.NameOID.SERIAL_NUMBER)
    return key, str(named[0].value if named else certificate.serial_number)


def _certificate(pem: str) -> str:
    _recipient(pem)
    return pem


class CyberSourceOptions(TwoHostOptions):
    live_host = "api.cybersource.com"
    test_host = "apitest.cybersource.com"

    merchant_id: Text
    key_id: Text
    shared_secret: Annotated[Secret, AfterValidator(_base64)]
    webhook_key: Annotated[Secret, AfterValidator(_base64)] | None = None
    """The digital signature key, which is not the shared secret."""
    mle_certificate: Annotated[str, AfterValidator(_certificate)] | None = None
    """CyberSource's own, for accounts that require message-level encryption of payments."""


class Api:
    def __init__(self, options: CyberSourceOptions) -> None:
        self._options = options
        self._wire = Wire(options.url, options.timeout, lambda body: body.get("reason"))

    async def get(self, path: str) -> Reply:
        return await self._wire.request("GET", path, headers=self._signed("GET", path))

    async def post(self, path: str, *, text: bool = False, **fields: Any) -> Reply:
        body = json.dumps(fields).encode()
        if self._options.mle_certificate and path.startswith("/pts/"):
            sealed = encrypted(body, self._options.mle_certificate)
            body = json.dumps({"encryptedRequest": sealed}).encode()
        digest = b64encode(hashlib.sha256(body).digest()).decode()
        headers = self._signed("POST", path, digest=digest, digestAlgorithm="SHA-256")
        return await self._wire.request("POST", path, text=text, content=body, headers=headers)

    def _signed(self, method: str, path: str, **digest: str) -> Json:
        import jwt

        options, now = self._options, int(time.time())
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
        secret = b64decode(options.shared_secret.get_secret_value())
        token = jwt.encode(claims, secret, "HS256", {"kid": options.key_id})
        return {"authorization": f"Bearer {token}", "content-type": "application/json"}

    async def close(self) -> None:
        await self._wire.close()


def encrypted(body: bytes, certificate: str) -> str:
    """A compact JWE (RFC 7516), with RSA-OAEP-256 and A256GCM."""
    from cryptography.hazmat.primitives.asymmetric.padding import MGF1, OAEP
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
    from cryptography.hazmat.primitives.hashes import SHA256

    def encoded(part: bytes) -> bytes:
        return urlsafe_b64encode(part).rstrip(b"=")

    public_key, serial = _recipient(certificate)
    about = {"alg": "RSA-OAEP-256", "enc": "A256GCM", "kid": serial, "iat": int(time.time())}
    header, key, nonce = json.dumps(about).encode(), os.urandom(32), os.urandom(12)
    sealed = AESGCM(key).encrypt(nonce, body, encoded(header))
    wrapped_key = public_key.encrypt(key, OAEP(MGF1(SHA256()), SHA256(), None))
    return b".".join(
        map(encoded, (header, wrapped_key, nonce, sealed[:-16], sealed[-16:]))
    ).decode()
