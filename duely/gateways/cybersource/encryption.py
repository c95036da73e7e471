"""Message-level encryption: a request or a reply travels as a compact JWE."""

from functools import cache
from typing import TYPE_CHECKING

from duely import real_time

if TYPE_CHECKING:
    from joserfc.jwe import JWERegistry
    from joserfc.jwk import RSAKey

_LONGEST_REPLY = 16 * 1024 * 1024


def recipient(certificate_pem: str) -> "RSAKey":
    """The certificate's key, under the serial number by which CyberSource knows it."""
    from cryptography import x509
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
    from joserfc.jwk import RSAKey

    try:
        certificate = x509.load_pem_x509_certificate(certificate_pem.encode())
    except ValueError:
        raise ValueError("must be the text of a PEM certificate") from None
    key = certificate.public_key()
    if not isinstance(key, RSAPublicKey):
        raise ValueError("must be a certificate for an RSA key")
    named = certificate.subject.get_attributes_for_oid(x509.NameOID.SERIAL_NUMBER)
    serial = named[0].value if named else certificate.serial_number
    return RSAKey.import_key(key, {"kid": str(serial)})


def private_key(pem: str) -> "RSAKey":
    """Certificates beside it, as in a converted `.p12`, are passed over."""
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key
    from joserfc.jwk import RSAKey

    try:
        key = load_pem_private_key(pem.encode(), password=None)
    except (TypeError, ValueError):
        raise ValueError("must be the text of a PEM private key that has no password") from None
    if not isinstance(key, RSAPrivateKey):
        raise ValueError("must be an RSA key")
    return RSAKey.import_key(key)


def encrypted(body: bytes, key: "RSAKey") -> str:
    from joserfc import jwe

    header = {"alg": "RSA-OAEP-256", "enc": "A256GCM", "kid": key.kid, "iat": real_time.seconds()}
    return jwe.encrypt_compact(header, body, key, registry=_registry())


def decrypted(message: str, key: "RSAKey") -> bytes | None:
    """None if it was made for another key, or is damaged."""
    from joserfc import jwe
    from joserfc.errors import JoseError

    try:
        return jwe.decrypt_compact(message, key, registry=_registry()).plaintext
    except (JoseError, ValueError):
        return None


@cache
def _registry() -> "JWERegistry":
    """The library's defaults refuse CyberSource's `iat` header, and a long page of results."""
    from joserfc.jwe import JWERegistry

    algorithms = ("RSA-OAEP-256", "RSA-OAEP", "A256GCM")
    registry = JWERegistry(algorithms=algorithms, strict_check_header=False)
    registry.max_ciphertext_length = _LONGEST_REPLY
    return registry
