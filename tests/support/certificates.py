"""Certificates made on the spot, by the `openssl` command."""

import subprocess

from tests.servers.process import need

_NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-days", "2"]


class Authority:
    def __init__(self, directory, name):
        self._directory = directory / name
        self._directory.mkdir()
        self.certificate = str(self._directory / "ca.pem")
        files = ["-keyout", "ca.key", "-out", "ca.pem", "-noenc"]
        usage = "keyUsage=critical,keyCertSign,cRLSign"
        self._openssl("req", "-x509", *_NEW_KEY, *files, "-subj", f"/CN={name}", "-addext", usage)

    def issue(self, name, host="IP:127.0.0.1", password=None):
        """The path of a file with a key and its certificate."""
        files = ["-keyout", f"{name}.pem", "-out", f"{name}.pem"]
        self._openssl(
            *("req", "-x509", *_NEW_KEY, "-CA", "ca.pem", "-CAkey", "ca.key", *files),
            *("-subj", f"/CN={name}", "-addext", f"subjectAltName={host}"),
            *("-addext", "basicConstraints=CA:FALSE"),
            *(["-passout", f"pass:{password}"] if password else ["-noenc"]),
        )
        return str(self._directory / f"{name}.pem")

    def revocation_list(self, *revoked):
        (self._directory / "index").write_text("")
        (self._directory / "ca.cnf").write_text("[ca]\ndefault_ca=own\n[own]\ndatabase=index\n")
        ca = ["ca", "-config", "ca.cnf", "-cert", "ca.pem", "-keyfile", "ca.key", "-md", "sha256"]
        for certificate in revoked:
            self._openssl(*ca, "-revoke", certificate)
        path = self._directory / f"revoked-{len(revoked)}.pem"
        self._openssl(*ca, "-gencrl", "-crldays", "2", "-out", path)
        return str(path)

    def _openssl(self, *words):
        command = [need("openssl", "apt-get install openssl"), *words]
        done = subprocess.run(command, cwd=self._directory, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
