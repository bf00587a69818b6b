"""/metrics in the forms that scrapers ask for."""

import gzip
from contextlib import closing
from http.client import HTTPConnection

import pytest
from prometheus_client import generate_latest
from prometheus_client.openmetrics.exposition import generate_latest as open_text
from prometheus_client.openmetrics.parser import text_string_to_metric_families as open_metrics
from prometheus_client.parser import text_string_to_metric_families as plain_text

from monitor.outputs.web.exposition import exposition
from monitor.outputs.web.metrics import metric_families
from monitor.outputs.web.server import serving
from monitor.outputs.web.status_holder import StatusHolder
from tests.support.rig import Rig


@pytest.fixture(scope="module")
def ask():
    messages = [{"id": n, "score": n % 7 / 7, "time": n} for n in range(99)]
    messages += [{"id": n, "label": n % 2, "time": n + 3} for n in range(99)]
    rig = Rig(wait="5s").feed(sorted(messages, key=lambda m: m["time"]), until=200)

    def ask(target="/metrics", method="GET", **headers):
        with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request(method, target, headers=named)
            reply = connection.getresponse()
            return reply.headers, reply.read()

    with serving(StatusHolder(rig.status()), ("127.0.0.1", 0)) as url:
        yield ask


def samples(parser, body):
    return [sample[:3] for family in parser(body.decode()) for sample in family.samples]


def test_every_form_has_the_same_samples(ask):
    headers, body = ask()
    assert headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    expected = samples(plain_text, body)
    assert ("auc_monitor_predictions_total", {"model": "default"}, 99) in expected
    headers, body = ask(
        Accept="application/openmetrics-text; version=1.0.0", Accept_Encoding="gzip"
    )
    assert headers["Content-Type"].startswith("application/openmetrics-text")
    assert headers["Content-Encoding"] == "gzip"
    assert samples(open_metrics, gzip.decompress(body)) == expected


@pytest.mark.parametrize("is_open_metrics", [False, True])
def test_the_text_reads_as_prometheus_clients_own_does(is_open_metrics):
    name = 'a "b" \\n \\ é\n{c},'
    messages = [{"id": n, "score": n % 7 / 7, "time": n, "model": name} for n in range(99)]
    messages += [{"id": n, "label": n % 2, "time": 100} for n in range(99)]
    families = metric_families(Rig(wait="5m").feed(messages, until=900).status())
    write, parse = (open_text, open_metrics) if is_open_metrics else (generate_latest, plain_text)
    ours = [*parse(exposition(families, is_open_metrics).decode())]
    assert ours == [*parse(write(families).decode())]
    assert {family.type for family in ours} == {"gauge", "counter", "histogram"}
    assert any(name in sample.labels.values() for family in ours for sample in family.samples)


def test_one_metric_can_be_asked_for(ask):
    _, body = ask("/metrics?name[]=auc_monitor_ready")
    assert samples(plain_text, body) == [("auc_monitor_ready", {}, 1)]


def test_head_gives_the_headers_alone(ask):
    headers, _ = ask(method="HEAD")
    assert int(headers["Content-Length"]) == len(ask()[1])
    assert (headers["Cache-Control"], headers["X-Content-Type-Options"]) == ("no-store", "nosniff")
