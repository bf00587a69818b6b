"""The simulation through the engine, with no broker and a minute to the second."""

import logging
import time
from threading import Event

from monitor.commands.demo.simulation import Script, Simulation
from monitor.commands.run.status_logger import tell_alerts
from monitor.decode.decoder import Decoder
from monitor.decode.fields import Fields
from monitor.drift.detector import AlertState
from monitor.engine.settings import ModelRules, Settings
from monitor.engine.snapshot import Snapshot
from monitor.engine.wording.figures import why_no_auc
from monitor.outputs.web.server import serving
from monitor.outputs.web.status_holder import StatusHolder
from monitor.state.scratch import scratch_engine
from monitor.status import SourceStatus, Status
from monitor.timespan import MINUTE, Span

log = logging.getLogger(__name__)

_SCRIPT = Script(
    per_second=40,
    slowest_label=2 * MINUTE,
    breaks_at=20 * MINUTE,
    recovers_at=35 * MINUTE,
    repeats_at=60 * MINUTE,
)
_SETTINGS = Settings(ModelRules(waits=(Span.parse("3m"),), segments=("country",)))
_SOURCE = SourceStatus(ready=True, simulated=True)


def run_demo(address: tuple[str, int], stop: Event, minute_seconds: float = 1.0) -> None:
    clock = start = time.time_ns() // 1000
    simulation = Simulation(_SCRIPT, start, seed=1)
    decoder = Decoder(_SETTINGS, Fields(), Fields())
    with scratch_engine(_SETTINGS) as engine:
        engine.chart_step = MINUTE // 2
        holder = StatusHolder(Status(engine.snapshot(), _SOURCE, start))
        with serving(holder, address) as url:
            log.info(
                "A simulated fraud model whose labels take up to 2 minutes, a minute a second."
            )
            log.info("Watch it at %s/; metrics are at %s/metrics. Ctrl-C stops it.", url, url)
            while not stop.wait(max(0, holder.alive_at + minute_seconds - time.monotonic())):
                holder.alive_at = time.monotonic()
                broken = simulation.is_broken(clock)
                if broken != simulation.is_broken(clock - 1) and clock > start:
                    log.info("The model %s.", "breaks" if broken else "is repaired")
                clock += MINUTE
                times, _, values = zip(*simulation.until(clock), strict=True)
                engine.advance(decoder.from_values(values, times), clock)
                engine.note_told(clock)
                snapshot = engine.snapshot()
                changes = engine.take_alert_changes()
                holder.post(Status(snapshot, _SOURCE, time.time_ns() // 1000))
                tell_alerts(change for change in changes if change.stream.is_total)
                minute = (clock - start) // MINUTE
                if minute % 2 == 0:
                    log.info("minute %3d  %s", minute, _summary(snapshot, clock))


def _summary(snapshot: Snapshot, clock: int) -> str:
    [model] = snapshot.models
    total = model.streams[0]
    figures, state = total.windows[0].figures, total.drop.state
    if figures.auc is None:
        return why_no_auc(model, clock)
    alert = "ALERT FIRING" if state is AlertState.FIRING else state.replace("_", " ")
    interval = f"{figures.lower:.3f} to {figures.upper:.3f}"
    return f"AUC {figures.auc:.3f} ({interval})  {total.windows[0].band:<9} {alert}"
