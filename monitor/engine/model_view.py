"""A model's part of a snapshot."""

from copy import copy, deepcopy

from monitor.engine.model import Model
from monitor.engine.snapshot import ModelView, StreamView, WaitView
from monitor.engine.track import Track


def view_of(model: Model, clock: int) -> ModelView:
    state, feed, live = model.state, model.state.feed, model.groups.live()
    ignoring = not model.rules.missing_is_negative
    biased = ignoring and state.lateness.biased
    streams: list[StreamView] = []
    # A model whose events all come joined has nothing to show under the configured waits.
    tracks = [model.main_track] if model.main_track is model.joined else model.all_tracks
    for track in tracks:
        until, waits = model.counted_until(track, clock), track is not model.joined
        blind = any(start <= until < end for start, end in feed.blind_spots(track.wait.micros))
        views = track.views(live, until, waits and biased, waits and (biased or blind))
        streams += sorted(views, key=lambda view: (view.name.segment, view.name.version))
    return ModelView(
        name=model.name,
        streams=streams,
        outlooks=model.outlook.views(live),
        waits=[_wait_view(model, track) for track in tracks],
        counts=deepcopy(state.counts),
        first_prediction=state.predictions.first,
        last_prediction=state.predictions.last,
        usual_prediction_gap=state.predictions.usual_gap,
        last_label=feed.cadence.last if feed.cadence and feed.labels else None,
        labels_silent=feed.is_out(clock),
        late_share=state.lateness.late_share,
        longest_delay=state.lateness.longest_delay,
        biased=biased,
        times_biased=state.lateness.times_biased if ignoring else 0,
    )


def _wait_view(model: Model, track: Track) -> WaitView:
    first = model.first_waiting(track)
    return WaitView(
        name=track.wait.text,
        length=track.wait.micros,
        waiting=0 if first is None else model.state.timeline.end - track.state.cursor,
        next_deadline=None if first is None else first + track.wait.micros,
        settled=copy(track.state.settled),
        coverage=track.state.coverage.share,
    )
