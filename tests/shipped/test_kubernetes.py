"""The manifests under a real API server and StatefulSet controller, with real monitors as pods."""

import json
import shutil

import pytest

from tests.servers.kubelet import Kubelet
from tests.servers.kubernetes import Refused, control_plane
from tests.servers.process import wait_for
from tests.servers.secure_cluster import PASSWORD, USER, SecureCluster
from tests.shipped.crds import DEFINITIONS
from tests.support.stack import DEPLOY, read_yaml

NAME = "auc-monitor"
# A rollout begins with the highest ordinal.
FIRST, SECOND = f"{NAME}-1", f"{NAME}-0"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("kubernetes")) as kubectl:
        for definition in DEFINITIONS:
            kubectl.create(definition)
        kinds = ",".join(definition["metadata"]["name"] for definition in DEFINITIONS)
        wait_for(lambda: kubectl.succeeds("get", kinds), "the operator's kinds")
        yield kubectl


@pytest.fixture(scope="module")
def broker(cluster, tmp_path_factory):
    kafka = SecureCluster(tmp_path_factory.mktemp("kafka"))
    try:
        yield kafka.start()
    finally:
        kafka.kill()


@pytest.fixture
def kubectl(cluster):
    return cluster.restricted_namespace()


@pytest.fixture
def site(kubectl, broker, tmp_path):
    made = Site(kubectl, broker, tmp_path)
    yield made
    made.node.stop()


class Site:
    """A user's copy of the manifests, with their own config and Secret."""

    def __init__(self, kubectl, broker, directory):
        self.kubectl, self.node = kubectl, Kubelet(kubectl, directory)
        self._files = shutil.copytree(DEPLOY / "kubernetes", directory / "manifests")
        self.kustomization = read_yaml(self._files / "kustomization.yaml")
        options = {
            "security_protocol": "SASL_SSL",
            "ssl_cafile": str(broker.authority.certificate),
            "sasl_mechanism": "PLAIN",
            "sasl_plain_username": USER,
            "sasl_plain_password": "${PASSWORD}",
        }
        address = broker.addresses["SASL"]
        self.config = read_yaml(self._files / "config.yaml") | {
            "kafka": {"bootstrap_servers": address, "options": options, "readers": 1},
            "predictions": {"topic": broker.topic("predictions")},
            "labels": {"topic": broker.topic("labels")},
            "lateness": "1s",
        }
        secret = {"WAIT": "2h", "PASSWORD": PASSWORD}
        kubectl.create(
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": NAME}, "stringData": secret}
        )

    def apply(self):
        (self._files / "config.yaml").write_text(json.dumps(self.config))
        (self._files / "kustomization.yaml").write_text(json.dumps(self.kustomization))
        self.kubectl("apply", "--kustomize", self._files)
        return self

    def restart_with_password(self, password):
        self.kubectl.patch("secret", NAME, {"stringData": {"PASSWORD": password}})
        self.kubectl("rollout", "restart", f"statefulset/{NAME}")

    def await_pod(self, name, condition, what, after=None):
        """The pod of that name, once it is another than `after` and meets a condition."""

        def found():
            pod = self.node.pods.get(name)
            return pod not in (None, after) and condition(pod) and pod

        return self.node.run_until(found, f"{name} {what}")

    def await_ready(self, name, after=None):
        def is_ready(pod):
            return pod.ready and pod.get("/readyz")[0] == 200

        return self.await_pod(name, is_ready, "to catch up", after)

    def await_unready(self, name, why, after=None):
        """It is alive, and /readyz gives that reason."""

        def is_unready(pod):
            return pod.get("/healthz")[0] == 200 and why in pod.get("/readyz")[1]

        return self.await_pod(name, is_unready, f"to say {why!r}", after)

    def is_spared(self, pod):
        """The controller has seen every pod's readiness, has acted on it, and left this one."""
        self.node.sync()
        # A change to the spec that starts no rollout makes the controller report a fresh round.
        limit = self.kubectl.get("statefulset", NAME)["spec"]["revisionHistoryLimit"]
        self.kubectl.patch("statefulset", NAME, {"spec": {"revisionHistoryLimit": limit + 1}})

        def has_acted():
            found = self.kubectl.get("statefulset", NAME)
            seen = found["status"]["observedGeneration"], found["status"]["availableReplicas"]
            ready = sum(bool(each.ready) for each in self.node.pods.values())
            return seen == (found["metadata"]["generation"], ready)

        self.node.run_until(has_acted, "the controller")
        return pod.uid in [each["metadata"]["uid"] for each in self.kubectl.get("pods")["items"]]

    def endpoints(self):
        """The pods that the Service offers to Prometheus."""
        return {
            endpoint["targetRef"]["name"]
            for each in self.kubectl.get("endpointslices")["items"]
            for endpoint in each["endpoints"] or ()
            if endpoint["conditions"]["ready"]
        }


def test_the_pods_are_admitted_where_a_laxer_one_is_refused(kubectl):
    kubectl("apply", "--kustomize", DEPLOY / "kubernetes")
    pod, *_ = wait_for(lambda: kubectl.get("pods")["items"], lambda: kubectl("get", "events"))
    pod["metadata"] = {"name": "lax"}
    del pod["spec"]["securityContext"]["seccompProfile"]
    with pytest.raises(Refused, match='violates PodSecurity "restricted'):
        kubectl.create(pod)


def test_the_alertmanager_config_fits_a_schema_that_refuses_alertmanagers_own_spelling(kubectl):
    resource = read_yaml(DEPLOY / "kubernetes" / "alertmanagerconfig.yaml")
    kubectl.create(resource, "--validate=strict")
    assert kubectl.get("alertmanagerconfig", NAME)["spec"] == resource["spec"]

    child = resource["spec"]["route"]["routes"][0]
    child["group_by"] = child.pop("groupBy")
    with pytest.raises(Refused, match=r'unknown field "spec.route.routes\[0\].group_by"'):
        kubectl.create(resource, "--validate=strict")


def test_a_corrected_config_reaches_pods_that_crashed_on_the_old_one(site):
    site.config["wait"] = "a while"
    crashed = site.apply().await_pod(SECOND, lambda pod: pod.crashed, "to crash")
    assert "a while" in crashed.process.output

    site.config["wait"] = "2h"
    site.apply().await_ready(SECOND, after=crashed)
    assert site.await_ready(FIRST).get("/metrics")[0] == 200


def test_a_new_image_gets_the_second_volume_only_once_the_first_replica_has_caught_up(site, broker):
    first, second = site.apply().await_ready(FIRST), site.await_ready(SECOND)
    # No reader can get past an open transaction, so it holds a backlog for as long as we like.
    with broker.producer(transactional_id="backlog", transaction_timeout_ms=600_000) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(site.config["predictions"]["topic"], b'{"id": "1", "score": 0.5}').get(60)
        site.kustomization["images"][0]["newTag"] = "next"
        upgraded = site.apply().await_unready(FIRST, "catching up", after=first)
        assert upgraded.image == f"{NAME}:next"
        assert site.is_spared(second)
        producer.commit_transaction()
    assert site.await_ready(SECOND, after=second).image == f"{NAME}:next"


def test_a_wrong_password_stops_at_one_replica_and_the_right_one_mends_it(site):
    first, second = site.apply().await_ready(FIRST), site.await_ready(SECOND)
    site.restart_with_password("wrong")
    locked_out = site.await_unready(FIRST, "Authentication", after=first)
    assert site.is_spared(second)
    assert site.await_ready(SECOND) is second

    site.restart_with_password(PASSWORD)
    site.await_ready(FIRST, after=locked_out)
    site.await_ready(SECOND, after=second)


def test_two_unready_replicas_are_scraped_and_deleting_one_ends_a_stalled_rollout(site):
    topic = site.config["labels"]["topic"] = "yet-to-be-created"
    first, second = site.apply().await_unready(FIRST, topic), site.await_unready(SECOND, topic)
    site.node.run_until(lambda: site.endpoints() == {FIRST, SECOND}, "both endpoints")
    assert [(pod.ready, pod.get("/metrics")[0]) for pod in (first, second)] == [(False, 200)] * 2

    site.kustomization["images"][0]["newTag"] = "next"
    site.apply().await_unready(FIRST, topic, after=first)
    assert site.is_spared(second)
    site.kubectl("delete", "pod", SECOND)
    assert site.await_unready(SECOND, topic, after=second).image == f"{NAME}:next"
