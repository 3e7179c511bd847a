"""A throwaway certificate authority."""

import ssl
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.harness import programs


class KeyPair(NamedTuple):
    cert: Path
    key: Path

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert, self.key)
        return context


class Authority:
    def __init__(self, directory):
        self._directory = directory
        self._root = self._certify("ca", ["basicConstraints=critical,CA:TRUE", "keyUsage=keyCertSign"])
        self.file = self._root.cert

    def issue(self, name="localhost", addresses=()):
        """A server certificate for that name, for the loopback address, and for those addresses."""
        listed = ",".join(f"IP:{each}" for each in ("127.0.0.1", *addresses))
        extensions = [f"subjectAltName=DNS:{name},{listed}", "authorityKeyIdentifier=keyid"]
        return self._certify(name, extensions, "-CA", self._root.cert, "-CAkey", self._root.key)

    def client_context(self):
        return ssl.create_default_context(cafile=self.file)

    def _certify(self, name, extensions, *signer):
        pair = KeyPair(self._directory / f"{name}.crt", self._directory / f"{name}.key")
        _openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", pair.key)
        request = ["req", "-x509", "-config", "/dev/null", "-days", "30", "-subj", f"/CN={name}"]
        for extension in ["subjectKeyIdentifier=hash", *extensions]:
            request += ["-addext", extension]
        _openssl(*request, *signer, "-key", pair.key, "-out", pair.cert)
        return pair


def _openssl(*arguments):
    subprocess.run([programs.system("openssl"), *arguments], check=True, capture_output=True)
