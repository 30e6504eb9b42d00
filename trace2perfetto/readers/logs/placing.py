"""Gives a start to each duration of one thread, from the stamps on and around its line.

1. A duration on a stamped line ends at the stamp, and contains the earlier ones that it covers.
2. One on an unstamped line lies between two stamps. It starts at the earlier, and records its slack.
3. Several under one stamp, or ones that fit nowhere, go end to end on a synthetic track.
"""

from array import array
from itertools import pairwise
from typing import NamedTuple

from trace2perfetto.model.builder import TimelineBuilder
from trace2perfetto.model.track import Arguments, Track
from trace2perfetto.readers.logs.clock import Stamp
from trace2perfetto.readers.logs.phrases import Timing

TOTALS = ("total", "total time")


class Stated(NamedTuple):
    timing: Timing
    line: int


class Placer:
    def __init__(self, builder: TimelineBuilder, track: Track) -> None:
        self._builder, self._track = builder, track
        self._stamp: Stamp | None = None
        self._at_stamp: list[Stated] = []
        self._after_stamp: list[Stated] = []
        # The placed durations that nothing contains yet.
        self._starts, self._ends = array("q"), array("q")
        self._synthetic_end_ns = 0

    def stamped(self, stamp: Stamp, stated: list[Stated]) -> None:
        if self._stamp is None or stamp.ns != self._stamp.ns or self._after_stamp:
            self.flush(stamp)
        self._stamp = stamp
        self._at_stamp += stated

    def unstamped(self, stated: list[Stated]) -> None:
        self._after_stamp += stated

    def flush(self, following: Stamp | None = None, anchor: Stamp | None = None) -> None:
        """`anchor` is any stamp of the run, for a thread that has none of its own."""
        self._synthetic_end_ns = self._synthetic_end_ns or (anchor.ns if anchor else 0)
        if self._stamp and self._at_stamp:
            self._place_at(self._stamp, self._at_stamp)
        if self._after_stamp:
            self._place_between(self._stamp, following, self._after_stamp)
        self._at_stamp, self._after_stamp = [], []

    def _place_at(self, stamp: Stamp, group: list[Stated]) -> None:
        # Blocks that end together print from the inside out.
        is_nest = all(
            inner.line != outer.line and outer.timing.time.ns > max(inner.timing.time.ns, stamp.resolution_ns)
            for inner, outer in pairwise(group)
        )
        if not is_nest or any(each.timing.is_unplaced for each in group):
            self._place_synthetic(group, stamp.ns - _total_ns(group))
            return
        for each in group:
            duration_ns, rounding_ns = each.timing.time
            self._add(each, self._fitted(stamp.ns - duration_ns, duration_ns, stamp.resolution_ns + 2 * rounding_ns))

    def _place_between(self, before: Stamp | None, after: Stamp | None, group: list[Stated]) -> None:
        placeable = [each for each in group if not each.timing.is_unplaced]
        slack_ns = after.ns - before.ns - _total_ns(placeable) if before and after else None
        if before and (slack_ns is None or slack_ns >= -before.resolution_ns):
            start_ns = before.ns
            for each in placeable:
                self._add(each, start_ns, {} if slack_ns is None else {"start_slack_ns": max(0, slack_ns)})
                start_ns += each.timing.time.ns
            group = [each for each in group if each.timing.is_unplaced]
        if anchor := before or after:
            self._place_synthetic(group, anchor.ns - _total_ns(group))
        else:
            self._place_synthetic(group, self._synthetic_end_ns)

    def _fitted(self, start_ns: int, duration_ns: int, tolerance_ns: int) -> int:
        """The start, moved by no more than rounding so that it holds its children and clears its predecessor."""
        starts, ends = self._starts, self._ends
        last_end_ns, latest_ns = ends[-1] if ends else 0, start_ns + tolerance_ns
        first_child = None
        while starts and starts[-1] >= start_ns - tolerance_ns and starts[-1] + ends[-1] > 2 * start_ns:
            is_too_coarse_to_tell = duration_ns <= tolerance_ns and starts[-1] < start_ns
            if last_end_ns - starts[-1] > duration_ns or is_too_coarse_to_tell:
                break
            first_child = starts.pop()
            ends.pop()
        if ends and start_ns < ends[-1] <= latest_ns:
            start_ns = ends[-1]
        return start_ns if first_child is None else min(max(start_ns, last_end_ns - duration_ns), first_child)

    def _add(self, stated: Stated, start_ns: int, arguments: Arguments | None = None) -> None:
        name, (duration_ns, _), _ = stated.timing
        self._builder.add(self._track, start_ns, duration_ns, name, {"line": stated.line, **(arguments or {})})
        self._starts.append(start_ns)
        self._ends.append(start_ns + duration_ns)

    def _place_synthetic(self, group: list[Stated], start_ns: int) -> None:
        track = self._track._replace(synthetic=True, nests=False)
        for (name, (duration_ns, _), _), line in group:
            # A total that is printed with its parts would count them twice on their track.
            is_total = len(group) > 1 and name.lower() in TOTALS
            own = track._replace(title="Stated totals") if is_total else track
            self._builder.add(
                own, start_ns - duration_ns * is_total, duration_ns, name, {"synthetic": True, "line": line}
            )
            start_ns += duration_ns * (not is_total)
        self._synthetic_end_ns = start_ns


def _total_ns(group: list[Stated]) -> int:
    return sum(each.timing.time.ns for each in group if len(group) == 1 or each.timing.name.lower() not in TOTALS)
