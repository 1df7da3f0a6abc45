"""The keys for a certificate and its private key, which the clusters' TLS and the web server's have in common."""

import ssl
from dataclasses import dataclass

from shardwatch.config.loader import Section
from shardwatch.config.values import Text


@dataclass
class CertificateSection(Section):
    cert_file: Text | None = None
    key_file: Text | None = None

    def load_into(self, context: ssl.SSLContext, authorities_key: str) -> None:
        """Also notes the files that are unusable."""
        try:
            if authorities := self.file(authorities_key):
                context.load_verify_locations(authorities)
        except OSError:
            self.complain(authorities_key, "this file holds no certificate in PEM format")
        certificate, key = self.file("cert_file"), self.file("key_file")
        try:
            if certificate and (key or "key_file" not in self.place):
                # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
                context.load_cert_chain(certificate, key, password="")
        except OSError:
            self.complain("cert_file", "must be a PEM certificate, and key_file its key without a passphrase")
