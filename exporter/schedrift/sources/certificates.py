"""Certificates whose authority follows from a token.

Both ends of a connection can work out that authority. So a server proves that it holds the token before
it is sent it, and nobody has to hand out or renew a certificate.
"""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

# Nothing renews these certificates, so they have the date that RFC 5280 gives for "no expiry".
_VALID_FROM = datetime(2000, 1, 1, tzinfo=UTC)
_VALID_UNTIL = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
_AUTHORITY_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "schedrift authority")])
_SERVER_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "schedrift")])
_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=False,
    encipher_only=False,
    decipher_only=False,
)


class KeyPair(NamedTuple):
    """Both are in PEM form."""

    certificate: bytes
    key: bytes


def authority_certificate(token: str) -> bytes:
    key = _authority_key(token)
    return (
        _unsigned(_AUTHORITY_NAME, key.public_key())
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
        .sign(key, hashes.SHA256())
        .public_bytes(Encoding.PEM)
    )


def issue(token: str, hosts: Sequence[str] = ("localhost",)) -> KeyPair:
    signer, key = _authority_key(token), ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _unsigned(_SERVER_NAME, key.public_key())
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False)
        .sign(signer, hashes.SHA256())
    )
    private_key = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return KeyPair(certificate.public_bytes(Encoding.PEM), private_key)


@lru_cache(maxsize=16)
def _authority_key(token: str) -> ec.EllipticCurvePrivateKey:
    """Whoever sees a certificate can test guesses at the token, so each guess is made costly.

    Changing anything here would part relays from exporters of another release.
    """
    # 31 bytes always lie below the order of the curve.
    secret = hashlib.scrypt(token.encode(), salt=b"schedrift authority", n=1 << 14, r=8, p=1, dklen=31)
    return ec.derive_private_key(int.from_bytes(secret) + 1, ec.SECP256R1())


def _unsigned(subject: x509.Name, key: ec.EllipticCurvePublicKey) -> x509.CertificateBuilder:
    return x509.CertificateBuilder(
        _AUTHORITY_NAME, subject, key, x509.random_serial_number(), _VALID_FROM, _VALID_UNTIL
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
