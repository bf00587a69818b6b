"""kafka.options, checked without a connection, and laid over the monitor's own choices."""

import re
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from kafka import KafkaConsumer
from kafka.cluster import collect_hosts
from kafka.net.sasl import SASL_MECHANISMS

from monitor.config.schema import ConfigError, KafkaSection, key_name
from monitor.sources.kafka.oauth import ClientCredentials, OAuthSection

OAUTH = "sasl_oauth_token_provider"


_TUNING: dict[str, Any] = {
    "client_id": "auc-monitor",
    "security_protocol": "PLAINTEXT",
    "bootstrap_timeout_ms": 3000,
    "request_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 1000,
    "fetch_max_wait_ms": 100,  # A resumed partition waits this long behind an idle one.
    "fetch_max_bytes": 8 << 20,
    "metrics_enabled": False,
}
# The counting depends on these, so the config cannot change them.
_FIXED = {
    "group_id": None,
    "group_instance_id": None,
    "auto_offset_reset": "none",
    "enable_auto_commit": False,
    "allow_auto_create_topics": False,
    "isolation_level": "read_committed",
    "key_deserializer": None,
    "value_deserializer": None,
}
_OBJECTS = {  # These options are objects, which YAML cannot spell.
    "default_offset_commit_callback",
    "kafka_client",
    "metric_reporters",
    "partition_assignment_strategy",
    "selector",
    "ssl_context",
}
# The others have the type of their default, or are text.
_TYPES: dict[str, Any] = {
    "security_protocol": Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"],
    "client_dns_lookup": Literal["use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"],
    "api_version": Annotated[tuple[int, ...], msgspec.Meta(min_length=2)],
    "socket_options": list[tuple[int, int, int]],
    "receive_buffer_bytes": int,
    "send_buffer_bytes": int,
    OAUTH: OAuthSection,
}
_LOGIN = ("sasl_plain_username", "sasl_plain_password")
_NEEDS = {"PLAIN": _LOGIN, "SCRAM-SHA-256": _LOGIN, "SCRAM-SHA-512": _LOGIN, "OAUTHBEARER": [OAUTH]}
_SECRET_OPTION = re.compile("password|proxy")


def client_options(section: KafkaSection) -> dict[str, Any]:
    given = {}
    for number, (name, value) in enumerate(section.options.items(), 1):
        if name in _FIXED or name in _OBJECTS or name == "bootstrap_servers":
            raise ConfigError(f"kafka.options.{name} is set by the monitor itself")
        if name not in KafkaConsumer.DEFAULT_CONFIG:
            # A missing space or an unquoted comma makes a password into a key with no value.
            key = f"number {number}, which has no value" if value is None else f"`{key_name(name)}`"
            raise ConfigError(f"kafka.options: unknown key {key}")
        if value is not None:
            given[name] = _typed(name, value)
    options = _TUNING | given | _FIXED | {"bootstrap_servers": section.bootstrap_servers}
    _check_servers(section.bootstrap_servers)
    _check_security(options)
    _check_timeouts(KafkaConsumer.DEFAULT_CONFIG | options)
    if OAUTH in given:
        options[OAUTH] = ClientCredentials(given[OAUTH])
    return options


def longest_call(section: KafkaSection) -> float:
    """The seconds that a client may wait to connect, and then for one answer."""
    names = "bootstrap_timeout_ms", "request_timeout_ms"
    return sum(float(section.options.get(name) or _TUNING[name]) for name in names) / 1000


def secrets_in(options: Mapping[str, Any]) -> list[str]:
    return [
        part
        for name, value in options.items()
        if value and _SECRET_OPTION.search(name)
        for part in (value, *re.findall(r"://[^:/]*:(.+)@", value))
    ]


def _typed(name: str, value: Any) -> Any:
    """Values from the environment are text, and YAML reads some passwords as numbers."""
    default = KafkaConsumer.DEFAULT_CONFIG[name]
    kind = _TYPES.get(name, str if default is None else type(default))
    if kind is str and type(value) is int:
        return str(value)
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        if get_origin(kind) is Literal:
            problem = f"expected one of {', '.join(get_args(kind))}"
        elif "unknown field" in str(error):
            # The key is not named, since it may be part of a secret.
            problem = f"unknown key; the keys are {', '.join(kind.__struct_fields__)}"
        else:
            problem = re.sub("`str` matching regex .* - ", "a URL with no login in it ", str(error))
        raise ConfigError(f"kafka.options.{name}: {problem.replace('`$.', '`')}") from None


def _check_servers(servers: str | list[str]) -> None:
    try:
        hosts = collect_hosts(servers)
    except (ValueError, IndexError):
        hosts = []
    if not hosts or not all(host and 0 < port < 65536 for host, port, _ in hosts):
        raise ConfigError("kafka.bootstrap_servers: expected addresses such as kafka:9092")


def _check_security(options: Mapping[str, Any]) -> None:
    protocol = options["security_protocol"]
    for name, value in options.items():
        layer = name.partition("_")[0].upper()
        if value and layer in ("SSL", "SASL") and layer not in protocol:
            raise ConfigError(
                f"kafka.options.{name} has no effect under security_protocol {protocol};"
                f" set one with {layer} in its name"
            )
    if "SASL" in protocol:
        mechanism = options.get("sasl_mechanism", "")
        if mechanism not in SASL_MECHANISMS:
            raise ConfigError(
                f"kafka.options.sasl_mechanism: expected one of {', '.join(SASL_MECHANISMS)}"
            )
        if mechanism == "AWS_MSK_IAM" and protocol != "SASL_SSL":
            raise ConfigError("kafka.options.security_protocol: AWS_MSK_IAM needs SASL_SSL")
        if mechanism == "AWS_MSK_IAM" and not find_spec("botocore"):
            raise ConfigError(
                "AWS_MSK_IAM needs an extra; run pip install '/path/to/auc-monitor[msk]'"
            )
        for name in _NEEDS.get(mechanism, ()):
            if not options.get(name):
                raise ConfigError(f"kafka.options.{name} is missing or empty; {mechanism} needs it")


def _check_timeouts(options: Mapping[str, Any]) -> None:
    names = "fetch_max_wait_ms", "request_timeout_ms", "connections_max_idle_ms"
    if not options[names[0]] < options[names[1]] < options[names[2]]:
        order = " < ".join(f"{name} ({options[name]})" for name in names)
        raise ConfigError(f"kafka.options: expected {order}")
