"""The course of the soak: send, check, kill, and again."""

import os
import re
import signal
import time
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np

from benchmarks.soak import alerts, reference, usage
from benchmarks.soak.brokers import PATIENCE
from benchmarks.soak.flights import HOUR, WAIT
from tests.support.scrape import Scrape

READERS = 2
KILLS = {"reader": 0.4, "monitor": 0.25, "all": 0.15, "monitor as it starts": 0.2}
KILLS_PER_FAILOVER = 40
CALM_STEPS = 500  # in a year
LATENESS = HOUR
CLOCK = re.compile(r"^auc_monitor_clock_timestamp_seconds (.+)$", re.MULTILINE)


class Failure(Exception):
    """The monitor differs from the reference, or does not level off."""


class Soak:
    def __init__(self, flights, brokers, monitor, clock, rng):
        self._clock = clock
        self.kills, self.samples = Counter(), defaultdict(list)
        self.compared, self.held, self._killed_reader = 0, set(), None
        self.drops = alerts.expected_drops(flights)
        self._flights, self._brokers, self._monitor, self._rng = flights, brokers, monitor, rng

    def run(self, kills, calm_share):
        """Gives the last scrape. That share of the year, at its end, has no kills."""
        start, end = self._flights.start, self._flights.end
        calm, calm_steps = end - int((end - start) * calm_share), int(CALM_STEPS * calm_share)
        times = [
            *np.linspace(start, calm, 2 * kills, endpoint=False, dtype=int),
            *np.linspace(calm, end + 2 * WAIT, calm_steps + 2, dtype=int),
        ]
        self._steps = pairwise(times)
        self._send()
        self._monitor.launch(env=self._clock.environment)
        self._under_fire(kills)
        for step in range(calm_steps):
            self._send()
            scrape = self._check(usage.CALM[len(usage.CALM) * step // calm_steps])
        self._monitor.stop()
        return scrape

    def _under_fire(self, kills):
        failovers = max(1, kills // KILLS_PER_FAILOVER)
        apart = kills // failovers
        failing = np.arange(failovers) * apart + self._rng.integers(apart // 2 + 1, size=failovers)
        for number, victim in enumerate(self._rng.choice(list(KILLS), kills, p=[*KILLS.values()])):
            self._send()
            if victim == "monitor as it starts" and not self._killed_reader:
                delay = self._rng.uniform(0, 1.5)
            else:
                victim = victim.removesuffix(" as it starts")
                self._check(usage.QUARTERS[4 * number // kills])
                delay = self._rng.uniform(0, 0.7)  # a save comes every 0.5 s
            self._send()
            if number in failing:
                self._brokers.kill_a_leader()
            elif number - apart // 5 in failing:
                self._brokers.revive()
            time.sleep(delay)
            self._kill(victim)
            print(f"{number + 1}: killed {victim}", flush=True)

    def _send(self):
        """The open transaction holds the watermark while the clock leaps, so no event is late."""
        since, until = next(self._steps)
        heartbeat = "predictions", 0, until, []  # a start would doubt a clock far past all records
        with self._brokers.uncommitted([*self._flights.messages(since, until), heartbeat]):
            self._clock.set(until)
        self._reachable = until - LATENESS

    def _readers(self):
        return [pid for pid in self._monitor.process.children if pid != self._killed_reader]

    def _kill(self, victim):
        process = self._monitor.process
        assert process.popen.poll() is None, f"the monitor exited\n{self._monitor.log}"
        self.kills[victim] += 1
        if victim == "reader":
            self._killed_reader = int(self._rng.choice(self._readers()))
            os.kill(self._killed_reader, signal.SIGKILL)
            return
        self._killed_reader = None
        if victim == "all":
            process.kill()
        else:
            process.popen.kill()
            process.popen.wait()
        self._monitor.launch(env=self._clock.environment)

    def _check(self, part):
        """Wait for the monitor to take in what is committed, and compare what it then shows."""
        found = self._monitor.wait(self._caught_up, "the clock to pass", PATIENCE)
        scrape, clock = Scrape(found.string), _clock(found)
        self.samples[part].append(usage.measure(self._monitor))
        if self._flights.may_be_held(clock):
            if scrape.value("blind", reason="labels_overdue"):
                self.held.add(max(start for start, _ in self._flights.pauses if start <= clock))
        elif wrong := self._differences(scrape, clock):
            raise Failure("\n".join([f"At {np.datetime64(clock, 'us')}:", *wrong]))
        else:
            self.compared += 1
        return scrape

    def _differences(self, scrape, clock):
        episodes = self._monitor.detail()["alerts"]
        wrong = reference.differences(self._flights, scrape, clock)
        return wrong + alerts.differences(self.drops, episodes, clock)

    def _caught_up(self):
        found = CLOCK.search(self._monitor.get("/metrics")[1])
        is_whole = len(self._readers()) == READERS
        return found and _clock(found) >= self._reachable and is_whole and found


def _clock(found):
    return round(float(found[1]) * 10**6)
