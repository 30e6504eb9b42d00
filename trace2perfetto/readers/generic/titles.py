"""What the columns of an unknown table hold, judged by their titles and by the first row."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from trace2perfetto.model import units


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Best first.
NAME_WORDS = _words(
    "name function func kernel operation operator op action section phase stage routine timer region task event label"
    " method symbol proc procedure layer component module scope step activity range part item description"
)
CONFIGURATION_WORDS = _words("model version config configuration backend device gpu framework benchmark test branch")
TIME_WORDS = _words("time times duration elapsed latency runtime walltime wall cost spent")
# The first role with a word in a title is the title's.
ROLES = {
    "percent": _words("% percent percentage pct ratio share fraction"),
    "rate": _words("throughput speedup fps gflops tflops bandwidth"),
    "other": _words(
        "start end begin timestamp date std stddev stdev var median med p50 p90 p95 p99 mb kb gb mib kib gib bytes mem"
        " memory size recursive primitive id"
    ),
    "min": _words("min minimum"),
    "max": _words("max maximum"),
    "avg": _words("avg average mean per percall"),
    "calls": _words("calls call called count counts ncalls occurrences invocations instances launches hits n"),
    "self": _words("self exclusive excl tottime own"),
    "inclusive": _words("cumulative cumtime cum inclusive incl"),
    "total": _words("total sum tot"),
    "time": TIME_WORDS,
}
PLAIN_WORDS = {word for words in ROLES.values() for word in words} | {"in", "of"}
# Self time adds up; the others may include one another.
TIME_ROLES = ("self", "total", "time", "inclusive")
PICK_COLUMNS = "if it is a profile, say which to draw: --columns name=TITLE,time=TITLE"

# "Total", "Duration", "Ns" in "TotalDurationNs"
WORD = re.compile(r"%|[A-Z]{1,20}(?![a-z])\d{0,3}|[^\W\d_][a-zμ]{0,40}\d{0,3}")
# "mS", and "µs" in capitals
ODD_CASE_UNIT = re.compile(r"(?<![A-Za-z])[numμΜ]S\b")
# "t/s", "samples / sec"
RATE = re.compile(r"(?:/|per) ?s(?:ec(?:ond)?)?\b", re.IGNORECASE)
# "4.31 s", "-3", "1,200", "0:01:23", "87%", "141.2 ± 2.1"
NUMBER = re.compile(
    r"[-+~≈]?[.,]?\d[\d.,:'’\u202f ]{0,40}+(?:[eE][+-]?\d{1,3})?"
    r"(?: ?[a-zA-Zµμ%/]{1,12}[\d. ]{0,12}){0,3}(?: ?±.{0,30})?"
)


class NotAProfile(Exception):
    """A table, but not one of names and times. The message says why."""


class Title(NamedTuple):
    text: str
    words: tuple[str, ...]
    role: str
    unit: str


class Columns(NamedTuple):
    """Positions by role, among name, time, calls, avg, min, max and percent."""

    positions: dict[str, int]
    titles: list[Title]


def title(text: str, first_cell: str = "") -> Title:
    text = unicodedata.normalize("NFKC", text[:200])
    words = [word.lower() for word in WORD.findall(ODD_CASE_UNIT.sub(lambda unit: unit[0].lower(), text))]
    # In a title, "min" is a minimum unless it stands in brackets.
    is_bracketed = text.rstrip().endswith((")", "]"))
    has_unit = words and words[-1] in units.NANOSECONDS and (is_bracketed or words[-1] not in ("min", "m", "h"))
    unit = words.pop() if has_unit else ""
    if not unit and "per" in words[1:] and words[0] in units.NANOSECONDS:
        unit = words[0]
    role = next((role for role, known in ROLES.items() if set(known).intersection(words)), "")
    if RATE.search(text):
        role = "rate"
    elif role == "calls" and "called" not in words and (unit or set(TIME_WORDS).intersection(words)):
        role = "avg" if "/" in text or "call" in words else "time"
    elif not role and (unit or has_time_unit(first_cell)):
        role = "time"
    return Title(text, tuple(words), role, unit)


def is_name(text: str) -> bool:
    words = title(text).words
    return 0 < len(words) < 4 and words[-1] in NAME_WORDS


def is_known(text: str) -> bool:
    return len(text.split()) < 5 and (bool(title(text).role) or is_name(text))


def are_units(cells: list[str]) -> bool:
    words = [cell.strip("()[]").lower() for cell in cells]
    return any(word in units.NANOSECONDS for word in words) and all(
        len(word) < 13 and not NUMBER.match(word) for word in words
    )


def has_time_unit(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and cell.lstrip("0123456789.,eE+- \u202f").lower() in units.NANOSECONDS


def columns(texts: list[str], first_row: list[str], chosen: Mapping[str, str]) -> Columns | None:
    """None if the table has nothing to do with time. `chosen` is what the user said in --columns."""
    titles = [title(text, cell) for text, cell in zip(texts, first_row, strict=True)]
    positions = {role: _position(texts, wanted) for role, wanted in chosen.items()}
    if -1 in positions.values():
        return None
    is_text = [bool(cell) and not NUMBER.fullmatch(cell) and len(cell) > 1 for cell in first_row]
    by_role: dict[str, list[int]] = {}
    for position, each in enumerate(titles):
        if position not in positions.values() and not (
            is_text[position] and first_row[position].lower() not in ("n/a", "nan")
        ):
            by_role.setdefault(each.role, []).append(position)
    if "time" not in positions and not by_role.keys() & {*TIME_ROLES, "avg"}:
        if "rate" in by_role:
            raise NotAProfile("the table holds throughput, not durations; convert a profile of the run")
        return None
    positions = {
        role: by_role[role][0] for role in ("calls", "avg", "min", "max", "percent") if role in by_role
    } | positions
    if "name" not in positions:
        positions["name"] = _name_position(titles, is_text)
    if "time" not in positions and (time := _time_position(titles, by_role, positions)) is not None:
        positions["time"] = time
    if "time" in positions and (titles[positions["time"]].role in ("self", "avg") or "time" in chosen):
        # The other columns describe calls with their callees, or ranks.
        positions = {role: position for role, position in positions.items() if role in ("name", "time", "calls")}
    return Columns(positions, titles)


def _position(texts: list[str], wanted: str) -> int:
    folded = [" ".join(text.casefold().split()) for text in texts]
    if wanted.casefold() in folded:
        return folded.index(wanted.casefold())
    if wanted.isdecimal():
        return int(wanted) - 1 if 0 < int(wanted) <= len(texts) else -1
    starting = [position for position, text in enumerate(folded) if text.startswith(wanted.casefold())]
    return starting[0] if len(starting) == 1 else -1


def _name_position(titles: list[Title], is_text: list[bool]) -> int:
    configurations = [set(CONFIGURATION_WORDS).intersection(each.words) for each in titles]
    for word in NAME_WORDS:
        for position, each in enumerate(titles):
            is_named = word in each.words and "file" not in each.words and not configurations[position]
            if is_named and (is_text[position] or (not each.role and word not in ("step", "layer", "stage"))):
                return position
    if any(configurations):
        raise NotAProfile(f"a benchmark grid: its rows are configurations, not parts of one run; {PICK_COLUMNS}")
    if sum(is_text) != 1:
        raise NotAProfile(f"the table has no column of names; {PICK_COLUMNS}")
    return is_text.index(True)


def _time_position(titles: list[Title], by_role: dict[str, list[int]], positions: dict[str, int]) -> int | None:
    """None where the time is mean x calls."""
    candidates = next((by_role[role] for role in TIME_ROLES if role in by_role), by_role.get("avg", []))
    plain = [position for position in candidates if PLAIN_WORDS.issuperset(titles[position].words)]
    if len(candidates) > 1 and len(plain) != 1:
        named = ", ".join(f'"{titles[position].text}"' for position in candidates[:4])
        raise NotAProfile(f"a benchmark grid, with several time columns side by side ({named}); {PICK_COLUMNS}")
    best = (plain or candidates)[0]
    if titles[best].role != "avg":
        return best
    if "calls" in positions:
        return None
    # LAMMPS gives each section's total as its least, mean and greatest over the ranks.
    if by_role.keys() >= {"min", "max", "percent"}:
        return best
    raise NotAProfile(f"the table has means but no count, so the totals are unknown; {PICK_COLUMNS}")
