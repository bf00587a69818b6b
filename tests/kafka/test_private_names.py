"""What we use of kafka-python beyond its documented calls. Any new release may move these."""

import ast
import dis
import pkgutil
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "monitor" / "sources" / "kafka"
USED = {
    "kafka:KafkaConsumer": "_fetcher _subscription",
    "kafka.consumer.fetcher:Fetcher": "_append PartitionRecords",
    "kafka.consumer.fetcher:Fetcher.PartitionRecords": (
        "_consume_aborted_transactions_up_to _contains_abort_marker _is_batch_aborted"
        " aborted_producer_ids bytes_read check_crcs drain fetch_offset leader_epoch"
        " next_fetch_offset take topic_partition"
    ),
    "kafka.consumer.subscription_state:SubscriptionState": (
        "assignment is_offset_validation_needed maybe_validate_position_for_current_leader seek"
    ),
    "kafka.consumer.subscription_state:TopicPartitionState": "position",
    "kafka.cluster:ClusterMetadata": "config",
    "kafka.net.compat": "KafkaNetClient",
    "kafka.net.manager:KafkaConnectionManager": "_build_transport call_soon cluster wait_for",
    "kafka.net.selector": "NetworkSelector",
    "kafka.net.transport:KafkaTCPTransport": "_sock_recv",
    "kafka.record.default_records": "gzip_decode snappy_decode lz4_decode zstd_decode",
    "kafka.record.default_records:DefaultRecordBatch": "_buffer _maybe_uncompress _pos",
    "kafka.record.legacy_records": "gzip_decode snappy_decode lz4_decode",
    "kafka.record.util": "decode_varint",
}


def names_in(owner):
    """Its attributes, and those that its constructor gives to an instance."""
    try:
        found = pkgutil.resolve_name(owner)
    except (ImportError, AttributeError):
        return set()
    steps = dis.get_instructions(found.__init__) if isinstance(found, type) else ()
    return {*dir(found), *(step.argval for step in steps if step.opname == "STORE_ATTR")}


def test_kafka_python_still_has_them():
    gone = [
        f"{owner}.{name}"
        for owner, names in USED.items()
        for name in sorted(set(names.split()) - names_in(owner))
    ]
    assert not gone, f"kafka-python no longer has {', '.join(gone)}; see monitor/sources/kafka"


def test_the_list_has_every_private_name_that_we_read_and_do_not_make():
    nodes = [node for path in SOURCE.glob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    made = {n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)}
    made |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    private = {node.attr for node in attributes if node.attr[0] == "_" and node.attr[1] != "_"}
    unlisted = private - made - set(" ".join(USED.values()).split())
    assert unlisted == {"_make", "_replace"}  # These are a named tuple's.
