"""Recovers the tree of a table whose indentation was lost, as the flattest one that its numbers allow.

Siblings descend in time and differ in name, children fit their parent in time and in allocations, the top level adds
up to 100%, and `~x~` is a child of x. Each rule is applied to the interval that a printed value stands for.
"""

import heapq
import math
from collections.abc import Iterator
from itertools import accumulate, count
from typing import NamedTuple

MOST_STEPS = 30_000
MOST_ROWS = 2000
EPSILON = 1e-6

Interval = tuple[float, float]


class Measure(NamedTuple):
    """The bounds of a row's time or allocation, and of its printed percentage."""

    low: float
    high: float
    low_percent: float
    high_percent: float


class _Level(NamedTuple):
    """A row that can still take children; the first level is the table itself."""

    row: int
    # Per measure, the share left for more children.
    room: tuple[float, ...]
    last_child: int = -1
    clashes: frozenset[str] = frozenset()


class _Tree(NamedTuple):
    depths: tuple[int, ...]
    levels: tuple[_Level, ...]
    # Per measure, the most that the top-level rows can add up to, and the variance of their sum.
    reach: tuple[float, ...]
    variance: tuple[float, ...]


def bounds(number: str) -> Interval:
    number = number.rstrip("%")
    half = 0.5 * 10.0 ** -len(number.partition(".")[2])
    return max(0.0, float(number) - half), float(number) + half


def infer(names: list[str], times: list[Measure | None], allocations: list[Measure | None]) -> list[int] | None:
    """Each row's depth, or None if no tree fits or the search ran out of steps."""
    time_shares = _shares(times)
    if time_shares is None or len(names) > MOST_ROWS:
        return None
    sizes = [time.low + time.high for time in times if time]
    return _Search(names, sizes, list(filter(None, (time_shares, _shares(allocations))))).best()


def _shares(measures: list[Measure | None]) -> list[Interval] | None:
    """Each row's percentage, as the tighter of what was printed and what its value implies."""
    known = [measure for measure in measures if measure]
    if len(known) < len(measures):
        return None
    least = max(measure.low / measure.high_percent for measure in known)
    most = min((measure.high / measure.low_percent for measure in known if measure.low_percent), default=math.inf)
    if not 0 < least <= most * 1.0001:
        return None
    return [(max(m.low / most, m.low_percent), min(m.high / least, m.high_percent)) for m in known]


class _Search:
    """Best first. A tree costs the sum of its depths, plus how unlikely rounding makes its top-level sums."""

    def __init__(self, names: list[str], sizes: list[float], shares: list[list[Interval]]) -> None:
        self._names, self._sizes, self._shares = names, sizes, shares
        self._repeated = {name for name in names if names.count(name) > 1 and not name.endswith(("...", "…"))}
        largest_after = list(accumulate(reversed(sizes), max))[::-1]
        self._may_be_top = [size >= largest for size, largest in zip(sizes, largest_after, strict=True)]
        self._forced_after = self._suffix([float(not top) for top in self._may_be_top])
        tops = [
            [share if top else (0.0, 0.0) for share, top in zip(each, self._may_be_top, strict=True)] for each in shares
        ]
        self._least_after = [self._suffix([low for low, _ in each]) for each in tops]
        self._most_after = [self._suffix([high for _, high in each]) for each in tops]
        self._largest_after = [[*list(accumulate((low for low, _ in each[::-1]), max))[::-1], 0.0] for each in tops]

    @staticmethod
    def _suffix(values: list[float]) -> list[float]:
        return [*list(accumulate(values[::-1]))[::-1], 0.0]

    def best(self) -> list[int] | None:
        zeros = (0.0,) * len(self._shares)
        order = count()
        queue = [(0.0, 0, next(order), _Tree((), (_Level(-1, (100.0,) * len(zeros)),), zeros, zeros))]
        for _ in range(MOST_STEPS):
            if not queue:
                break
            tree = heapq.heappop(queue)[-1]
            if len(tree.depths) == len(self._names):
                return list(tree.depths)
            for grown in self._grown(tree):
                if (cost := self._least_cost(grown)) < math.inf:
                    heapq.heappush(queue, (cost, -len(grown.depths), next(order), grown))
        return None

    def _grown(self, tree: _Tree) -> Iterator[_Tree]:
        row = len(tree.depths)
        name, shares = self._names[row], [each[row] for each in self._shares]
        for depth, level in enumerate(tree.levels):
            room = tuple(left - low for left, (low, _) in zip(level.room, shares, strict=True))
            is_complement = len(name) > 2 and name[0] == name[-1] == "~"
            if (
                min(room) < -EPSILON
                or (depth == 0 and not self._may_be_top[row])
                or (level.last_child >= 0 and self._sizes[row] > self._sizes[level.last_child])
                or name in level.clashes
                or (is_complement and (depth == 0 or name[1:-1] != self._names[level.row]))
            ):
                continue
            clashes = level.clashes | {name} if name in self._repeated else level.clashes
            levels = (
                *tree.levels[:depth],
                _Level(level.row, room, row, clashes),
                _Level(row, tuple(h for _, h in shares)),
            )
            reach, variance = tree.reach, tree.variance
            if depth == 0:
                reach = tuple(total + high for total, (_, high) in zip(reach, shares, strict=True))
                variance = tuple(
                    total + (high - low) ** 2 / 12 for total, (low, high) in zip(variance, shares, strict=True)
                )
            yield _Tree((*tree.depths, depth), levels, reach, variance)

    def _least_cost(self, tree: _Tree) -> float:
        row = len(tree.depths)
        cost, more_nested = sum(tree.depths) + self._forced_after[row], 0
        for measure, room in enumerate(tree.levels[0].room):
            if tree.reach[measure] + self._most_after[measure][row] < 100 - EPSILON:
                return math.inf
            if (excess := self._least_after[measure][row] - room) > EPSILON and row < len(self._names):
                more_nested = max(more_nested, math.ceil(excess / (self._largest_after[measure][row] + EPSILON)))
            if row == len(self._names):
                cost += ((tree.reach[measure] - room - 100) / 2) ** 2 / (tree.variance[measure] + 1e-12) / 2
        return cost + more_nested
