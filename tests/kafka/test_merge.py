"""The merge without a broker: the results of polls are made up, and cut at random."""

import json
import random
import tracemalloc
from copy import deepcopy
from itertools import pairwise

import msgspec
import numpy as np
import pytest

from monitor.config.run_config import RunConfig
from monitor.config.schema import Config
from monitor.decode.decoder import Skipped
from monitor.engine.batch import Batch, Feed, Gap, GapKind, Kind, Stamp
from monitor.engine.storage import decode, encode
from monitor.sources.kafka.poll import Message, Opening, Partition, Position
from monitor.sources.kafka.positions import Timings
from monitor.sources.watermark import LatenessLearner
from monitor.timespan import DAY, HOUR, MILLISECOND, MINUTE, SECOND
from tests.support.merging import DecodingMerge, fetched

START = 1_700_000_000_000_000
NOW = START + 30 * MINUTE
A, B, LABELS = Partition("a", 0), Partition("b", 0), Partition("labels", 0)
AT_START = {A: Position("id", 0)}


def merge_of(positions, watermark=None, timings=None, **config):
    sections = {
        "kafka": {"bootstrap_servers": "unused"},
        "predictions": {"topic": ["a", "b"], "fields": {"time": "t"}},
    }
    run_config = RunConfig.of(msgspec.convert(sections | config, Config))
    return DecodingMerge(run_config, positions, timings or Timings(), watermark)


def rows_at(offset, times, sent, scores=0.5):
    rows = {
        "t": times,
        "score": scores,
        "label": [1] * len(times) if isinstance(times, list) else 1,
    }
    return Message(offset, sent // MILLISECOND, json.dumps(rows).encode())


def log_of(times, sent=None, offset=0):
    pairs = zip(times, sent or times, strict=True)
    return [rows_at(n, time, at) for n, (time, at) in enumerate(pairs, offset)]


def read(merge, messages, now, at_end=True):
    """One poll of partition A, and all the rows that it frees."""
    result = fetched(surveyed=now, confirmed={A: now} if at_end else {})
    if messages:
        result.messages[A], result.read_to[A] = messages, messages[-1].offset + 1
    merge.accept(result, now)
    releases = [merge.release(now) for _ in range(4)]
    return Batch.concat([release.batch for release in releases if release])


def random_log(rng, first_score):
    """Messages and their rows' own times by score, which is None where it is impossible."""
    messages, times, offset, sent = [], {}, 0, START + rng.choice([0, 0, 300]) * MILLISECOND
    delay = rng.choice([0, 0, 40 * SECOND])
    for _ in range(rng.choice([0, 3, 80, 80])):
        offset += rng.choice([1, 1, 3])  # transaction markers leave holes
        sent += rng.choice([0, MILLISECOND, 5 * SECOND])
        if rng.random() < 0.1:
            messages.append(Message(offset, sent // MILLISECOND, b"not JSON"))
            continue
        own = [sent - rng.choice([0, 0, 1000, delay]) for _ in range(rng.choice([0, 1, 5, 250]))]
        given = [rng.choices([time, 1, NOW + DAY], [50, 1, 1])[0] for time in own]
        scores = [first_score + len(times) + n for n in range(len(own))]
        times |= {s: t if t == g else None for s, t, g in zip(scores, own, given, strict=True)}
        stamp = rng.choices([sent, sent - MINUTE, sent + 10 * MINUTE], [30, 1, 1])[0]
        messages.append(rows_at(offset, given, stamp, scores))
    return messages, times


def merged(logs, rng=None):
    """Every row's (score, time, stamp, watermark). With `rng`, through cuts and deaths."""
    saved = dict.fromkeys(logs, Position("id", 0)), None, encode(Timings()), 0
    merge, rows = None, []
    for _ in range(5000):
        if merge is None or (rng and rng.random() < 0.05):
            positions, watermark, timings, count = saved
            merge = merge_of(positions, watermark, decode(timings, Timings))
            read_to = {p: positions[p].offset for p in logs}
            del rows[count:]
        elif rng and rng.random() < 0.05:
            read_to = merge.replace_reader()
        result = fetched(surveyed=NOW)
        for partition in rng.sample(sorted(logs), rng.randrange(5)) if rng else logs:
            unread = [m for m in logs[partition] if m.offset >= read_to[partition]]
            if messages := unread[: rng.choice([0, 1, 2, 30])] if rng else unread:
                read_to[partition] = messages[-1].offset + 1
            result.messages[partition], result.read_to[partition] = messages, read_to[partition]
            if messages == unread and (not rng or rng.random() < 0.7):
                result.confirmed[partition] = NOW
        assert merge.accept(result, NOW) == []
        before = merge.watermark
        if not (release := merge.release(NOW)):
            continue
        batch = release.batch
        assert (np.diff([before or 0, *batch.watermark, release.watermark]) >= 0).all()
        scores = np.where(batch.kind == Kind.REJECT, -1, batch.score[:, 0])
        rows += np.column_stack([scores, batch.time, batch.stamp, batch.watermark]).tolist()
        if rng and rng.random() < 0.5:
            saved = merge.positions(), merge.watermark, encode(merge.timings()), len(rows)
        if merge.current_at == NOW:
            return rows, merge.lateness
    raise AssertionError("it never caught up")


@pytest.mark.parametrize("seed", range(25))
def test_no_cutting_and_no_restart_changes_a_row_its_place_or_its_watermark(seed, monkeypatch):
    rng, logs, times = random.Random(seed), {}, {}
    for n, partition in enumerate((A, Partition("a", 1), B, Partition("b", 1))):
        logs[partition], of_log = random_log(rng, n * 10**6)
        times |= of_log
    whole, lateness = merged(logs)
    monkeypatch.setattr("monitor.sources.kafka.merge._BATCH", 600)  # batches end inside messages
    monkeypatch.setattr("monitor.sources.kafka.backlog._WANTED_ROWS", 600)
    monkeypatch.setattr(
        "monitor.sources.kafka.backlog.Room.grant", lambda *_: rng.choice([90, 900])
    )
    assert merged(logs, rng) == (whole, lateness)

    events = [row for row in whole if row[0] >= 0]
    assert len(whole) - len(events) == sum(m.value[0] != 123 for p in logs for m in logs[p])
    assert sorted((row[0] for row in events), key=lambda score: score // 10**6) == list(times)
    for score, time, stamp, watermark in events:
        assert (time, stamp) == (times[score], Stamp.OWN) if times[score] else stamp
        assert time >= watermark


def test_an_event_that_came_during_a_slow_round_is_not_from_the_future():
    merge = merge_of(AT_START, NOW - MINUTE)
    came, end = NOW + 20 * SECOND, NOW + 30 * SECOND
    messages = {A: [rows_at(0, [came, end + HOUR], came, [1, 2])]}
    merge.accept(fetched(messages=messages, read_to={A: 1}, surveyed=NOW), end)
    assert not len(merge.release(end).batch)
    batch = read(merge, [], end)
    assert (batch.time.tolist(), batch.stamp.tolist()) == ([came] * 2, [Stamp.OWN, Stamp.FUTURE])


@pytest.mark.parametrize("same_round", [False, True], ids=["one reader", "two readers"])
def test_a_partition_that_goes_while_its_sibling_has_old_records_leaves_a_gap_at_once(same_round):
    gone = Partition("labels", 1)
    positions = dict.fromkeys((LABELS, gone), Position("old", 0))
    merge = merge_of(positions, NOW - HOUR, labels={"topic": "labels"}, wait="1m")
    old = {"messages": {LABELS: log_of([START])}, "read_to": {LABELS: 1}}
    if not same_round:
        merge.accept(fetched(surveyed=NOW, **old), NOW)
    found = merge.accept(fetched(closed=[gone], surveyed=NOW, **old if same_round else {}), NOW)
    assert found == [Gap(Feed.LABELS, NOW, "labels")]


def labels_at(offset, time, rows=1):
    value = json.dumps({"id": [*range(rows)], "label": 1}).encode()
    return Message(offset, time // MILLISECOND, value)


def read_all(merge, logs):
    """One poll that finds every partition at its end, and the gaps that it shows."""
    ends = {partition: log[-1].offset + 1 for partition, log in logs.items() if log}
    confirmed = dict.fromkeys(merge.positions(), NOW)
    merge.accept(fetched(messages=logs, read_to=ends, confirmed=confirmed, surveyed=NOW), NOW)
    return [gap for _ in range(3) for gap in merge.release(NOW).gaps]


@pytest.mark.parametrize(
    ("number", "offsets", "lost", "words"),
    [
        (0, [100], 2500, "about 2,500. Models that the topic serves leave out"),
        (0, [60, 40], 2500, "if the loss is large enough"),
        (2, [100], 1300, "about 1,300"),  # it has had no message, so its siblings' tell
        (0, [None], None, "is not known"),
        (0, [None, 5], None, "is not known"),
    ],
)
def test_a_loss_is_sized_by_what_messages_held_before_a_restart(
    number, offsets, lost, words, caplog
):
    config = {"labels": {"topic": "labels"}, "wait": "1m"}
    partitions = [Partition("labels", n) for n in range(3)]
    merge = merge_of(dict.fromkeys(partitions, Position("id", 0)), START - MINUTE, **config)
    read_all(merge, {LABELS: [labels_at(0, START, 25)], partitions[1]: [labels_at(0, START)]})
    timings = decode(encode(merge.timings()), Timings)
    merge = merge_of(merge.positions(), merge.watermark, timings, **config)
    for count in offsets:
        opening = Opening(Position("id", 101), "they are gone", count)
        merge.accept(fetched(opened={partitions[number]: opening}), NOW)
    assert read_all(merge, {}) == [Gap(Feed.LABELS, NOW, "labels", lost)]
    assert words in caplog.text


def test_the_losses_of_a_topics_partitions_are_one_gap_though_they_are_found_one_by_one():
    partitions = [Partition("labels", n) for n in range(3)]
    positions = dict.fromkeys(partitions, Position("id", 0))
    merge = merge_of(positions, START - MINUTE, labels={"topic": "labels"}, wait="1m")
    gaps = []
    for n, partition in enumerate(partitions):
        result = fetched(exhausted={*partitions[n + 1 : n + 2]}, surveyed=NOW)
        result.survey.opened[partition] = Opening(Position("id", 10), "they are gone", 10)
        result.messages[partition] = [labels_at(10, START + n * SECOND, rows=2)]
        result.read_to[partition], result.confirmed[partition] = 11, NOW
        merge.accept(result, NOW)
        if release := merge.release(NOW):
            gaps += release.gaps
    assert gaps == [Gap(Feed.LABELS, START + 2 * SECOND, "labels", 60)]


LATER = START + 10 * MINUTE
LATE_START = Gap(Feed.LABELS, LATER, kind=GapKind.LATE_START)


@pytest.mark.parametrize(
    ("history", "live", "gaps"),
    [
        ((0, START), (0, LATER), []),
        ((0, START + MINUTE), (0, None), []),
        ((0, LATER), (0, None), [LATE_START]),
        ((0, None), (0, None), [Gap(Feed.LABELS, NOW, kind=GapKind.LATE_START)]),
        ((7, START), (0, LATER), []),
        ((0, START), (7, LATER), [Gap(Feed.LABELS, LATER, "live")]),
        ((0, START), (7, None), [Gap(Feed.LABELS, NOW, "live")]),
        ((7, LATER), (0, None), [Gap(Feed.LABELS, LATER, "history"), LATE_START]),
    ],
)
def test_at_a_first_start_only_trimmed_or_wholly_missing_labels_are_a_gap(history, live, gaps):
    """Each topic has its first offset, and the time of the label there if it has any."""
    firsts = {Partition("history", 0): history, Partition("live", 0): live}
    positions = AT_START | {p: Position("id", offset) for p, (offset, _) in firsts.items()}
    merge = merge_of(positions, labels={"topic": ["history", "live"]}, wait="1m")
    logs = {p: [labels_at(offset, time)] for p, (offset, time) in firsts.items() if time}
    assert read_all(merge, logs | {A: log_of([START])}) == gaps


def test_the_rows_before_a_loss_do_not_wait_for_the_ones_that_are_lost():
    merge = merge_of(AT_START, START - MINUTE)
    assert not len(read(merge, log_of([START] * 3), NOW, at_end=False))
    merge.accept(fetched(exhausted={A}, surveyed=NOW), NOW)
    assert len(merge.release(NOW).batch) == 3
    assert merge.watermark < START and merge.request(NOW).held == {A: 0}


@pytest.mark.parametrize(
    ("offset", "gaps"), [(0, []), (7, [Gap(Feed.LABELS, NOW, "labels", kind=GapKind.NEW_TOPIC)])]
)
def test_an_added_labels_topic_is_a_gap_only_if_it_has_a_past(offset, gaps):
    merge = merge_of(AT_START, NOW, labels={"topic": "labels"}, wait="1m")
    assert merge.accept(fetched(opened={LABELS: Opening(Position("id", offset))}), NOW) == gaps


@pytest.mark.parametrize("timestamp_too", [False, True])
def test_in_a_backlog_one_time_from_the_future_changes_no_other(timestamp_too):
    times = [START + n * SECOND for n in range(30)]
    given = [time + 20 * MINUTE * (n == 10) for n, time in enumerate(times)]
    batch = read(merge_of(AT_START), log_of(given, given if timestamp_too else times), NOW)
    times[10] += SECOND * timestamp_too  # its successor's timestamp stands in
    assert batch.time.tolist() == times
    assert batch.stamp.tolist() == [Stamp.FUTURE * (n == 10) for n in range(30)]
    assert (batch.watermark < batch.time).all()


def test_a_timestamp_is_not_doubted_for_the_late_ones_behind_it():
    times = [*[START] * 10, START + 20 * MINUTE, *[START - 10 * MINUTE] * 12]
    batch = read(merge_of(AT_START), log_of(times), NOW)
    assert batch.time.tolist() == times


@pytest.mark.parametrize("piece", [77, 10_000])
def test_only_a_pause_that_recurs_teaches_a_lateness(piece):
    learner, times = LatenessLearner(), NOW + np.arange(7 * 1440) * MINUTE
    arrival = times.copy()
    for start in (NOW + 2 * DAY, NOW + 5 * DAY):
        arrival[(start <= times) & (times < start + DAY)] = start + DAY

    def lateness_after(first_day, last_day):
        days = np.arange(first_day * 1440, last_day * 1440)
        for rows in np.split(days, range(piece, len(days), piece)):
            learner.learn(arrival[rows], (arrival - times)[rows])
        return learner.lateness(NOW + last_day * DAY)

    assert lateness_after(0, 4) == 5 * SECOND
    assert lateness_after(4, 7) > DAY


def test_history_holds_the_watermark_while_it_is_being_sent_and_teaches_no_lateness():
    merge, times = merge_of(AT_START), [NOW - DAY + n * MINUTE for n in range(400)]
    rows = len(read(merge, log_of(times[:200], [NOW - SECOND] * 200), NOW))
    assert merge.watermark == times[199]
    rest = read(merge, log_of(times[200:], [NOW + SECOND] * 200, 200), NOW + 2 * SECOND)
    assert (rest.time >= rest.watermark).all()
    assert rows + len(rest) + len(read(merge, [], NOW + 7 * SECOND)) == 400
    assert merge.watermark == NOW + 2 * SECOND


@pytest.mark.parametrize(
    ("late", "delay", "learned"),
    [(2, HOUR, False), (50, 10 * DAY, False), (50, HOUR, True)],
    ids=["strays", "a backfill", "a load"],
)
def test_what_teaches_a_lateness(late, delay, learned):
    merge = merge_of(AT_START, NOW - MINUTE)
    times = [NOW] * 50 + [NOW - delay] * late
    batch = read(merge, log_of(times, [NOW] * len(times)), NOW + 6 * SECOND)
    assert batch.time.tolist() == times
    assert merge.lateness["b"] == 5 * SECOND
    assert HOUR < merge.lateness["a"] < 1.5 * HOUR if learned else merge.lateness["a"] == 5 * SECOND


def test_a_nightly_load_is_remembered_for_the_next_and_forgotten_once_it_stops():
    merge, seen = merge_of(AT_START, NOW - MINUTE), []
    for hour in range(60):
        now = NOW + hour * HOUR
        times = [now] * 100 + [now - 10 * MINUTE] * 20 * (hour == 0)
        read(merge, log_of(times, [now] * len(times), 200 * hour), now + 30 * MINUTE)
        seen.append(merge.lateness["a"] > 10 * MINUTE)
    assert seen == [True] * 27 + [False] * 33


def test_a_span_in_the_config_is_not_learned_over():
    merge = merge_of(AT_START, NOW - HOUR, lateness="30s")
    read(merge, log_of([NOW - 10 * MINUTE] * 50, [NOW] * 50), NOW + SECOND)
    assert (merge.lateness["a"], merge.watermark) == (30 * SECOND, NOW - 29 * SECOND)


def test_messages_that_come_long_after_their_timestamps_teach_a_lateness():
    merge = merge_of(AT_START, NOW - MINUTE)
    read(merge, [], NOW)
    read(merge, log_of([NOW - MINUTE] * 20), NOW + SECOND)
    assert MINUTE < merge.lateness["a"] < 1.5 * MINUTE


@pytest.mark.parametrize("host_is_right", [True, False])
def test_a_watermark_ahead_of_the_host_goes_back_only_if_events_bear_the_host_out(host_is_right):
    merge = merge_of(AT_START, ahead := NOW + 30 * DAY)
    read(merge, [], NOW)
    assert merge.watermark == ahead
    positions, sent = deepcopy(merge.positions()), NOW if host_is_right else ahead
    batch = read(merge, log_of([sent] * 5), NOW + 10 * SECOND)
    if host_is_right:
        assert (batch.time.tolist(), merge.watermark) == ([NOW] * 5, NOW + 5 * SECOND)
        assert (batch.watermark < NOW).all()
    else:
        assert (merge.watermark, merge.positions()) == (ahead, positions)


def test_packed_messages_in_many_partitions_are_decoded_a_part_at_a_time(monkeypatch):
    monkeypatch.setattr("monitor.sources.kafka.backlog._WANTED_ROWS", 0)
    monkeypatch.setattr("monitor.sources.kafka.backlog._RESERVE_ROWS", 20_000)
    partitions, rows = [Partition("a", n) for n in range(40)], 20_000
    merge = merge_of(dict.fromkeys(partitions, Position("id", 0)), START - HOUR)
    result = fetched(surveyed=NOW, confirmed=dict.fromkeys(partitions, NOW))
    for p in partitions:
        value = {"t": START, "score": p.number, "label": [1] * rows}
        result.messages[p] = [Message(0, START // MILLISECOND, json.dumps(value).encode())]
        result.read_to[p] = 1
    merge.accept(result, NOW)
    counts = np.zeros(len(partitions), int)
    tracemalloc.start()
    while merge.current_at < NOW:
        counts += np.bincount(merge.release(NOW).batch.score[:, 0].astype(int), minlength=40)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (counts == rows).all()
    assert peak < 70 * rows * len(partitions)  # half of what the rows take


def test_a_skipped_batch_is_one_reject_and_a_gap_of_its_size():
    merge = merge_of(AT_START, START - HOUR)
    skipped = Skipped(500, (START + SECOND) // MILLISECOND)
    batch = Message(99, START // MILLISECOND, None, oversize=True, skipped=skipped)
    messages = {A: [*log_of([START] * 99), batch]}
    merge.accept(fetched(messages=messages, read_to={A: 599}, confirmed={A: NOW}), NOW)
    merge.accept(fetched(surveyed=NOW), NOW)
    release = merge.release(NOW)
    [gap] = release.gaps
    assert (gap.feed, gap.until, gap.lost) == (Feed.PREDICTIONS, START + SECOND, 495)
    assert gap.since <= START
    assert release.batch.label.tolist()[99:] == ["too_large"]
    assert merge.positions()[A].offset == 599
    assert not merge.release(NOW).gaps


def test_many_partitions_are_released_in_bounded_batches(monkeypatch):
    monkeypatch.setattr("monitor.sources.kafka.merge._BATCH", 1000)
    partitions = [Partition("a", n) for n in range(40)]
    merge = merge_of(dict.fromkeys(partitions, Position("id", 0)), START - HOUR)
    logs = {p: log_of([START + n * SECOND for n in range(100)]) for p in partitions}
    ends, confirmed = dict.fromkeys(partitions, 100), dict.fromkeys(partitions, NOW)
    merge.accept(fetched(messages=logs, read_to=ends, confirmed=confirmed, surveyed=NOW), NOW)
    releases = [merge.release(NOW) for _ in range(4)]
    assert [len(release.batch) for release in releases] == [1040, 1040, 1040, 880]
    for release, following in pairwise(releases):
        assert release.watermark <= following.batch.watermark.min()
    assert merge.current_at == NOW
