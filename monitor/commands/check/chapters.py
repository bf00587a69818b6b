"""The check, step by step. Each chapter is given as soon as it is known."""

from collections.abc import Iterator
from contextlib import closing

from monitor.commands.check.clashes import clash_remarks
from monitor.commands.check.host import listen_remarks, state_remarks
from monitor.commands.check.labels import join_remarks, model_remarks, trimmed_remarks
from monitor.commands.check.matching import ModelSample
from monitor.commands.check.ranking import ranking_remarks
from monitor.commands.check.remarks import Chapter, Remark, counted, error, fact, quoted, warning
from monitor.commands.check.retention import retention_remarks
from monitor.commands.check.sampler import Budget, Sample, Sampler, TopicSample
from monitor.commands.check.sizing import sizing_remarks
from monitor.commands.check.stretches import size
from monitor.commands.check.webhooks import webhook_remarks
from monitor.config.run_config import RunConfig
from monitor.config.schema import listed
from monitor.decode.decoder import Unavailable
from monitor.engine.batch import Feed
from monitor.engine.settings import Settings, is_named
from monitor.net.background import in_background
from monitor.sources.kafka.clients import Clients
from monitor.sources.kafka.options import OAUTH
from monitor.sources.kafka.readers import reader_count
from monitor.sources.kafka.topic_sampler import TopicSampler
from monitor.sources.kafka.topics import TopicMissing

_MOST_MODELS_SHOWN, _MOST_ATTRIBUTES_SHOWN = 20, 8
_GRACE_SECONDS = 120  # for all but the labels, whose steps have shorter limits of their own


def chapters(
    run_config: RunConfig, budget: Budget, offline: bool, notify: bool = False
) -> Iterator[Chapter]:
    clients = Clients(run_config.kafka)
    yield Chapter("Config", _config_remarks(run_config))
    if notify or run_config.config.notify:
        yield Chapter("Notify", webhook_remarks(listed(run_config.config.notify), notify))
    if offline:
        return
    state = state_remarks(run_config.state_dir, run_config.settings)
    yield Chapter("This machine", [*state, *listen_remarks(*run_config.listen)])

    def take() -> Sample:
        with closing(TopicSampler(clients)) as source:
            return Sampler(run_config, source, budget).take()

    timeout = _GRACE_SECONDS + budget.label_seconds + budget.newest_seconds * len(run_config.topics)
    try:
        sample = in_background(take, "sampler").result(timeout)
    except (TopicMissing, Unavailable) as failure:
        yield Chapter("Kafka", [error(str(failure))])
    except Exception as failure:  # noqa: BLE001 - codec errors, for one, are not KafkaErrors
        yield Chapter("Kafka", [error(f"cannot read from Kafka: {clients.explain(failure)}")])
    else:
        yield from _sample_chapters(sample, run_config)


def _config_remarks(run_config: RunConfig) -> Iterator[Remark]:
    yield fact("it is valid")
    for feed in Feed:
        if names := [name for name, topic in run_config.topics.items() if feed in topic.feeds]:
            yield fact(f"{feed} come from {', '.join(names)}")
    options = run_config.kafka.options
    if options.get("security_protocol") == "SASL_PLAINTEXT":
        yield warning("SASL_PLAINTEXT does not encrypt the login or the messages; SASL_SSL does")
    if (options.get(OAUTH) or {}).get("token_url", "").startswith("http:"):
        yield warning("`token_url` is not https, so the client secret is sent unencrypted")


def _sample_chapters(sample: Sample, run_config: RunConfig) -> Iterator[Chapter]:
    settings = run_config.settings
    for name, topic in sample.topics.items():
        kept = retention_remarks(sample.retention[name], settings.longest_wait)
        yield Chapter(f"Topic {name}", [*_topic_remarks(topic), *kept])
    if settings.longest_wait:
        join = join_remarks(sample.matching, sample.reach)
        clashes = clash_remarks(sample.matching.models)
        yield Chapter("Join", [*join, *clashes, *trimmed_remarks(sample.left_out)])
    seen = sample.matching.models
    names = [name for name in seen if not settings.ignores(name)]
    names.sort(key=lambda name: -seen[name].predictions)
    for name in names[:_MOST_MODELS_SHOWN]:
        attributes = _attribute_remarks(seen[name], settings.limits.attributes)
        ranking = ranking_remarks(seen[name], sample.reach.labels_until)
        remarks = [*model_remarks(seen[name], sample.reach), *ranking, *attributes]
        yield Chapter(f"Model {quoted(name)}", remarks)
    if others := list(_other_models(sample, settings, len(names))):
        yield Chapter("Other models", others)
    if sample.rate and names:
        readers = reader_count(run_config.kafka)
        yield Chapter("Sizing", sizing_remarks(seen, sample.rate, settings, readers))


def _topic_remarks(topic: TopicSample) -> Iterator[Remark]:
    partitions, sampled = counted(len(topic.extent), "partition"), topic.decoding.messages
    if not sampled:
        yield warning(f"{partitions} and no committed messages, so nothing can be checked")
        return
    total = max(sampled, size(topic.extent))
    yield fact(f"{partitions}; sampled {sampled:,} of about {counted(total, 'message')}")
    yield from topic.decoding.remarks()
    yield from topic.clocks.remarks()


def _attribute_remarks(model: ModelSample, most: int) -> Iterator[Remark]:
    names = model.attributes
    if len(names) > most:
        yield warning(f"it has over {most:,} attributes, and `limits.attributes` keeps no more")
    elif names:
        others = " and more" if len(names) > _MOST_ATTRIBUTES_SHOWN else ""
        shown = ", ".join(map(quoted, names[:_MOST_ATTRIBUTES_SHOWN]))
        yield fact(f"{counted(len(names), 'attribute')}: {shown}{others}")
    for path in model.rules.attributes:
        if not any(is_named(name, (path,)) for name in names):
            yield warning(f"`attributes` names {quoted(path)}, which no sampled prediction has")


def _other_models(sample: Sample, settings: Settings, monitored: int) -> Iterator[Remark]:
    seen = sample.matching.models
    if monitored > _MOST_MODELS_SHOWN:
        yield fact(f"{counted(monitored - _MOST_MODELS_SHOWN, 'smaller model')} not shown")
    if monitored > settings.limits.models:
        yield warning(f"{monitored:,} models are more than `limits.models`; see `fields.model`")
    if ignored := len(seen) - monitored:
        skipped = f"`ignore_models` skips {counted(ignored, 'model')}"
        yield fact(skipped) if monitored else warning(skipped)
    for name in settings.models:
        if seen and name not in seen:
            yield warning(f"{quoted(name)} is under `models`, but not in the sample")
