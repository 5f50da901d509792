"""A certificate authority for the API server and its clients."""

import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


class KeyPair(NamedTuple):
    cert_file: Path
    key_file: Path


class Authority:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name("throwaway-ca")
        # Python 3.13 refuses an authority without a key usage.
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        self.cert_file = self._sign(self._name, self._key, x509.BasicConstraints(True, None), usage).cert_file

    def client(self, username: str, groups=()) -> KeyPair:
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
        return self._sign(_name(username, groups), ec.generate_private_key(ec.SECP256R1()), usage)

    def server(self, *hosts: str) -> KeyPair:
        """For 127.0.0.1, and for `hosts`."""
        names = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), *map(x509.DNSName, hosts)]
        return self._sign(
            _name("server"),
            ec.generate_private_key(ec.SECP256R1()),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
            x509.SubjectAlternativeName(names),
        )

    def _sign(self, subject, key, *extensions) -> KeyPair:
        now, day, serial = datetime.now(UTC), timedelta(days=1), x509.random_serial_number()
        builder = x509.CertificateBuilder(self._name, subject, key.public_key(), serial, now - day, now + day)
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        pair = KeyPair(self._folder / f"{serial:x}.crt", self._folder / f"{serial:x}.key")
        pem = serialization.Encoding.PEM
        pair.cert_file.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(pem))
        pair.key_file.write_bytes(
            key.private_bytes(
                pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
            )
        )
        return pair


def _name(common_name, groups=()):
    organizations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organizations, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
