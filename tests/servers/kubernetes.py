"""A real Kubernetes API server with its controllers, and no node."""

import json
import secrets
import subprocess
from contextlib import ExitStack, contextmanager

from tests.servers.process import ROOT, Process, free_port, need, wait_for

_CONTROLLERS = "statefulset-controller,serviceaccount-controller,endpointslice-controller"


class Refused(Exception):
    """kubectl failed, and this is what it said."""


def _program(name):
    return need(ROOT / ".cache" / "cluster" / "bin" / name, "make test-deploy")


class Kubectl:
    def __init__(self, directory, namespace="default"):
        self._directory, self._namespace = directory, namespace

    def __call__(self, *arguments, input=None):
        command = [
            _program("kubectl"),
            f"--kubeconfig={self._directory / 'kubeconfig'}",
            f"--cache-dir={self._directory / 'kubectl'}",
            f"--namespace={self._namespace}",
            *arguments,
        ]
        done = subprocess.run(command, input=input, capture_output=True, text=True, timeout=120)
        if done.returncode:
            raise Refused(done.stderr)
        return done.stdout

    def get(self, *what):
        return json.loads(self("get", *what, "--output=json"))

    def create(self, resource, *options):
        return self("create", "--filename=-", *options, input=json.dumps(resource))

    def patch(self, kind, name, change, *options):
        return self("patch", kind, name, "--type=merge", f"--patch={json.dumps(change)}", *options)

    def succeeds(self, *arguments):
        try:
            self(*arguments)
        except Refused:
            return False
        return True

    def restricted_namespace(self):
        """A kubectl for a new namespace that enforces the strictest Pod Security level."""
        name = f"test-{secrets.token_hex(4)}"
        metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        inside = Kubectl(self._directory, name)
        wait_for(lambda: inside.succeeds("get", "serviceaccount", "default"), "its account")
        return inside


@contextmanager
def control_plane(directory):
    """Gives an administrator's `Kubectl`."""
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port = free_port()
    etcd = [
        _program("etcd"),
        f"--data-dir={directory / 'etcd'}",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    ]
    api_server = [
        _program("kube-apiserver"),
        f"--etcd-servers={clients}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--cert-dir={directory}",
        f"--token-auth-file={directory / 'tokens.csv'}",
        "--service-account-issuer=https://127.0.0.1",
        f"--service-account-key-file={directory / 'accounts.key'}",
        f"--service-account-signing-key-file={directory / 'accounts.key'}",
    ]
    controllers = [
        _program("kube-controller-manager"),
        f"--kubeconfig={directory / 'kubeconfig'}",
        f"--controllers={_CONTROLLERS}",
        "--secure-port=0",
        "--leader-elect=false",
    ]
    _write_credentials(directory, port)
    kubectl = Kubectl(directory)
    with ExitStack() as running:
        running.enter_context(Process(etcd, directory / "etcd.log"))
        server = running.enter_context(Process(api_server, directory / "api-server.log"))
        wait_for(lambda: kubectl.succeeds("get", "--raw=/readyz"), lambda: server.output, 180)
        running.enter_context(Process(controllers, directory / "controllers.log"))
        yield kubectl


def _write_credentials(directory, port):
    openssl, token = need("openssl", "apt-get install openssl"), secrets.token_hex()
    subprocess.run([openssl, "genrsa", "-out", directory / "accounts.key", "2048"], check=True)
    (directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    cluster = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": str(directory / "apiserver.crt"),
    }
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "current-context": "test",
    }
    (directory / "kubeconfig").write_text(json.dumps(kubeconfig))
