"""A stand-in for a node, which runs each pod as a real monitor on 127.0.0.1.

A pod gets its ConfigMap, its Secret and its volume, and is ready while its own readiness probe
passes. Every image is the installed monitor. Nothing happens between calls of `sync`.
"""

import os
from base64 import b64decode
from contextlib import suppress

from tests.servers.kubernetes import Refused
from tests.servers.monitor import COMMAND
from tests.servers.process import Process, free_port, http_get, wait_for

# A pod that has been ready since then need not sit out minReadySeconds.
_LONG_AGO = "2020-01-01T00:00:00Z"


class Pod:
    def __init__(self, kubectl, resource, directory):
        self._kubectl = kubectl
        self.name, self.uid = resource["metadata"]["name"], resource["metadata"]["uid"]
        [self._container] = resource["spec"]["containers"]
        self.image = self._container["image"]
        self._address = f"127.0.0.1:{free_port()}"
        self.ready = None

        volumes = {volume["name"]: volume for volume in resource["spec"]["volumes"]}
        text = kubectl.get("configmap", volumes["config"]["configMap"]["name"])["data"]
        listen = f"0.0.0.0:{self._container['ports'][0]['containerPort']}"
        assert listen in text["config.yaml"]
        config = directory / f"{self.uid}.yaml"
        config.write_text(text["config.yaml"].replace(listen, self._address))
        state = directory / volumes["state"]["persistentVolumeClaim"]["claimName"]
        state.mkdir(exist_ok=True)
        self.process = Process(
            [COMMAND, "run", "--config", config],
            directory / f"{self.uid}.log",
            cwd=state,
            env=os.environ | self._secrets(),
        )

    def _secrets(self):
        [source] = self._container["envFrom"]
        data = self._kubectl.get("secret", source["secretRef"]["name"])["data"]
        return {name: b64decode(value).decode() for name, value in data.items()}

    @property
    def crashed(self):
        return self.process.popen.poll() is not None

    def get(self, path):
        return http_get(f"http://{self._address}{path}")

    def probe(self):
        """Tell the API server if its readiness has changed."""
        ready = self.get(self._container["readinessProbe"]["httpGet"]["path"])[0] == 200
        if ready == self.ready:
            return
        # Endpoints refuse loopback, so this is an address for documentation. Nothing dials it.
        address = f"192.0.2.{int(self.name.rpartition('-')[2]) + 1}"
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": _LONG_AGO}
        status = {"phase": "Running", "podIP": address, "conditions": [condition]}
        # The uid keeps this from a successor of the same name, if the pod has just been replaced.
        change = {"metadata": {"uid": self.uid}, "status": status}
        with suppress(Refused):
            self._kubectl.patch("pod", self.name, change, "--subresource=status")
            self.ready = ready


class Kubelet:
    def __init__(self, kubectl, directory):
        self._kubectl, self._directory = kubectl, directory
        self.pods = {}

    def sync(self):
        wanted = {pod["metadata"]["uid"]: pod for pod in self._kubectl.get("pods")["items"]}
        for pod in [pod for pod in self.pods.values() if pod.uid not in wanted]:
            self.pods.pop(pod.name).process.terminate()
        for resource in wanted.values():
            if (name := resource["metadata"]["name"]) not in self.pods:
                self.pods[name] = Pod(self._kubectl, resource, self._directory)
        for pod in self.pods.values():
            pod.probe()

    def run_until(self, condition, what):
        def check():
            self.sync()
            return condition()

        def logs():
            return "\n".join([what, *(f"{n}: {p.process.output}" for n, p in self.pods.items())])

        return wait_for(check, logs, timeout=120)

    def stop(self):
        for pod in self.pods.values():
            pod.process.kill()
