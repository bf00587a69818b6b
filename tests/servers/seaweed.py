"""A real S3 server: SeaweedFS, on loopback."""

import json
import os
from contextlib import suppress

from s3fs import S3FileSystem

from tests.servers.process import ROOT, Process, free_port, need, wait_for

KEY, SECRET = "tester", "not-a-real-secret"
_PORTS = "master.port", "volume.port", "filer.port", "s3.port"


class Seaweed:
    def __init__(self, directory):
        identity = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
        identities = {"identities": [identity | {"actions": ["Admin", "Read", "Write", "List"]}]}
        (directory / "s3.json").write_text(json.dumps(identities))
        ports = {f"{name}{kind}": free_port() for name in _PORTS for kind in ("", ".grpc")}
        flags = ports | {
            "dir": directory,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 16,
            "volume.max": 40,
            "s3.config": directory / "s3.json",
            "s3.port.iceberg": 0,
        }
        tools = ROOT / ".cache" / "s3" / "bin"
        program = need(str(tools / "weed"), "make test-integration")
        self._command = [program, "server", "-s3", *(f"-{k}={v}" for k, v in flags.items())]
        self._directory, url = directory, f"http://127.0.0.1:{ports['s3.port']}"
        self.files = S3FileSystem(
            key=KEY, secret=SECRET, endpoint_url=url, use_listings_cache=False
        )
        self.environment = {
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "NO_PROXY": "127.0.0.1",
        }

    def start(self):
        self.process = Process(self._command, self._directory / "log", cwd=self._directory)
        wait_for(self._takes_a_file, lambda: self.process.output, 120)
        return self

    def _takes_a_file(self):
        with suppress(Exception):
            self.files.makedirs("bucket", exist_ok=True)
            self.files.pipe("bucket/probe", b"probe")
            return True
