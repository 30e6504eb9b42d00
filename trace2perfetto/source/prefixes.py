"""Peels what launchers, loggers, mail and paste sites put before each line.

Some prefixes are unmistakable. Others, such as "1. " or "- ", can also begin a table row; those are peeled only
where they also stand before something that is no row, such as the table's header.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from trace2perfetto.source.line import Line
from trace2perfetto.source.stamps import LOG_HEADER

MOST_LAYERS = 5

# "[1,0]<stderr>:", "[rank3]:", "(EngineCore_DP0 pid=5120) ", "[pod/train-0/main] "
RANK = re.compile(
    r"\[(?:[\w.@-]{1,60},)(?P<mpi>\d{1,6})\] ?<std(?:out|err)>:"
    r"|\[(?:rank|default)(?P<torch>\d{1,6})\]:"
    r"|\((?P<ray>(?:[\w.:<>-]{1,80} )?pid=\d{1,10})(?:, ip=[\d.]{7,15})?\)(?: |$)"
    r"|\[pod/(?P<pod>[\w./-]{1,160})\](?: |$)"
)
# " 12%|█▏        | 120/1000 [02:05<15:19,  1.04s/it]", with the next message glued on
PROGRESS_BAR = re.compile(r"[^|]{0,80}?\d%\|[^|]{0,300}\| {0,8}[\d.]{1,12}\w{0,2}/[\d.]{1,12}\w{0,2} \[[^\]]{0,300}\]")
# "- **", before a log line that was made a Markdown bullet
BULLET = re.compile(r" {0,8}(?:[-*] )?(?:\*\*|`)?")
# " 0: " from srun, "worker-1: " from pdsh, "[0] " from Intel MPI, "trainer-1  | " from Docker Compose
LABELS = (
    re.compile(r" {0,6}([\w.-]{0,60}\d):(?: |$)"),
    re.compile(r"\[(\d{1,6})\](?: |$)"),
    re.compile(r"([\w.-]{1,60}) {1,60}\|(?: |$)"),
)
# "  12. " from a paste site, "    12\t" from cat -n, "12:" from grep -n
LINE_NUMBER = re.compile(r" {0,8}(\d{1,7})(?:(?:[.:)]| ?[|│])(?: |$)|:|\t| |$)")
# "> ", "# ", "// ", "- "; each with the shortest run that counts
MARKS = ((re.compile(r" {0,3}>(?: |$|(?=>))"), 1), (re.compile(r" {0,8}(?:#>?|//|[-*+])(?: |$)"), 2))
# "7"
DIGIT = re.compile(r"\d")


class Peeler:
    """Works a chunk at a time, and remembers which doubtful prefixes have proved real."""

    def __init__(self) -> None:
        self._labels: set[re.Pattern[str]] = set()

    def peel(self, lines: list[Line]) -> list[Line]:
        for _ in range(MOST_LAYERS):
            before, lines = lines, list(map(_peel_certain, lines))
            for pattern in LABELS:
                self._peel_labels(pattern, lines)
            for pattern, shortest in ((LINE_NUMBER, 3), *MARKS):
                _peel_runs(pattern, shortest, lines)
            if lines == before:
                break
        return lines

    def _peel_labels(self, pattern: re.Pattern[str], lines: list[Line]) -> None:
        labelled = [(index, found) for index, line in enumerate(lines) if (found := pattern.match(line.text))]
        if pattern not in self._labels:
            seen = defaultdict(list)
            for _, found in labelled:
                seen[found[1]].append(found.string[found.end() :])
            if not any(
                len(rests) > 2 and any(map(_is_no_row, rests)) and _has_digits(rests) for rests in seen.values()
            ):
                return
            self._labels.add(pattern)
        for index, found in labelled:
            lines[index] = _with_rank(lines[index], found[1], found.end())


def _has_digits(texts: list[str]) -> bool:
    return any(map(DIGIT.search, texts))


def _with_rank(line: Line, label: str, end: int) -> Line:
    rank = f"rank {int(label)}" if label.isdecimal() else label
    return Line(line.number, line.text[end:], line.header, f"{line.rank} {rank}".strip())


def _peel_certain(line: Line) -> Line:
    text = line.text
    if "%|" in text and (bar := PROGRESS_BAR.match(text)):
        return line._replace(text=text[bar.end() :])
    start = BULLET.match(text).end() if text[:1] in " -*`" else 0  # type: ignore[union-attr]
    if found := RANK.match(text, start):
        return _with_rank(line, found[found.lastgroup or 0], found.end())
    if found := LOG_HEADER.match(text, start):
        return Line(line.number, text[found.end() :], line.header + found[0], line.rank)
    return line


def _is_no_row(text: str) -> bool:
    return not DIGIT.search(text) or _peel_certain(Line(0, text)).text != text


def _peel_runs(pattern: re.Pattern[str], shortest: int, lines: list[Line]) -> None:
    for run in _runs(pattern, lines):
        first = run[0][0]
        above = lines[first - 1].text.strip() if first else ""
        opens_block = first == 0 or above.startswith("```") or above.endswith(":") or (not above and shortest == 1)
        if len(run) >= shortest and (opens_block or any(_is_no_row(found.string[found.end() :]) for _, found in run)):
            for index, found in run:
                lines[index] = lines[index]._replace(text=found.string[found.end() :])


def _runs(pattern: re.Pattern[str], lines: list[Line]) -> Iterator[list[tuple[int, re.Match[str]]]]:
    """Lines that match one after another, blank ones aside; where the pattern holds a number, it must count up."""
    run: list[tuple[int, re.Match[str]]] = []
    for index, line in enumerate(lines):
        found = pattern.match(line.text)
        if run and line.text.strip():
            last_index, last = run[-1]
            if not found or (pattern.groups and not 0 < int(found[1]) - int(last[1]) <= index - last_index):
                yield run
                run = []
        if found:
            run.append((index, found))
    if run:
        yield run
