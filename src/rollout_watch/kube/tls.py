"""TLS contexts, built without leaving a key on disk."""

import os
import re
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rollout_watch.kube.kubeconfig import ClusterConfig, ConfigEntry
from rollout_watch.kube.settings import file_or_data

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")


class Trust:
    """How a cluster's certificate is checked."""

    def __init__(self, cluster: ConfigEntry[ClusterConfig]) -> None:
        self._cluster = cluster
        self.authority = file_or_data(cluster, "certificate-authority")
        self.certificates = b"\n".join(_CERTIFICATE.findall(self.authority))
        if self.authority and cluster.value.insecure_skip_tls_verify:
            raise cluster.error("a certificate-authority and insecure-skip-tls-verify are both set; keep one")

    def context(self, certificate: bytes = b"", key: bytes = b"") -> ssl.SSLContext:
        """Raises ValueError if the client's certificate or key is unusable."""
        # Not create_default_context: from Python 3.13 its strict flag rejects older EKS certificates.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go, an intermediate can be the anchor
        if self._cluster.value.insecure_skip_tls_verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif self.authority:
            try:
                context.load_verify_locations(cadata=self.certificates.decode())
            except (ssl.SSLError, ValueError):
                raise self._cluster.error("its certificate-authority is not a PEM certificate") from None
        else:
            context.load_default_certs()
        if certificate or key:
            _identify(context, certificate, key)
        return context


def _identify(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    if not (certificate and key):
        raise ValueError("a client certificate and its key are needed together")
    try:
        with as_file(certificate + b"\n" + key) as path:
            context.load_cert_chain(path, password=_refuse_password)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise ValueError("the client key does not belong to the client certificate") from None
        detail = f" ({error.reason})" if error.reason else ""
        raise ValueError(f"the client certificate or key is not usable PEM{detail}") from None
    except OSError as error:
        raise ValueError(f"cannot load the client key: {error.strerror}") from None


def _refuse_password() -> bytes:
    # Left alone, OpenSSL would prompt on the terminal or read our stdin.
    raise ValueError("an encrypted client key is not supported")


@contextmanager
def as_file(content: bytes) -> Iterator[Path]:
    """The ssl module takes keys only from files. On Linux this one is in memory."""
    if hasattr(os, "memfd_create") and Path("/proc/self/fd").is_dir():
        with os.fdopen(os.memfd_create("client-key"), "wb") as file:
            file.write(content)
            file.flush()
            yield Path(f"/proc/self/fd/{file.fileno()}")
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "client.pem")
            path.write_bytes(content)
            yield path
