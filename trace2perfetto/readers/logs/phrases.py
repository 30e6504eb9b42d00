"""Finds the durations that a log message states as measured. When in doubt, it finds none."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from trace2perfetto.model import units

LONGEST_MESSAGE = 2000
LONGEST_BARE_LABEL = 8
UNKNOWN_EPOCH = "Keras run"

_NUMBER = r"\d{1,12}(?:,\d{3}){0,3}(?:[.,]\d{1,20})?(?:e[+-]?\d{1,2})?"
# "0.410 s", "1m 30s", "0:01:23.5", but not in "V100s", "19.7 ms/sample" or "3.2 hours of audio"
DURATION = (
    rf"(?<![\w.,:/+-])(?:(?:\d{{1,4}} ?(?:h|hours?|m|min|minutes?) ?){{0,2}}{_NUMBER} ?{units.TIME_UNIT}"
    r"|\d{1,3}:\d\d:\d\d(?:\.\d{1,9})?)"
    r"(?![\w:%-]|\.\d|\)? ?/ ?[^\d\s]| (?:per|of|each|ago|left|remaining|on average|avg|so far)\b)"
)
# "Loading shards took ", "Warmup lasted: ", "Model loading took 1.91 GiB memory and "
VERB = (
    r"(?i)(?:\b(?:took|takes|lasted|costs|spent)(?: [\d.]{1,12} ?[KMGT]i?B(?: memory)? and| a total of| about)?:?"
    r"|\b(?:finished|completed|done) (?:in|after)|(?P<bare>\bin)|\belapsed ?[:=]?) {0,12}$"
)
# "Time cost=", "load time =  ", "duration: "
KEY = r"(?i)(?:time|duration|latency|cost|elapsed|taken|used|spent)(?: ?\(\w{1,8}\))?(?: {0,8}[:=] {0,12}| )$"
# "Initialized session", "built index"
PAST = r"(?i)\b(?:[a-z]{2,20}ed|built|done|ran|ready|wrote|written|sent|found|got|read|complete|made)\b"
# Words for what was not measured once, in the past.
NOT_MEASURED = (
    r"(?i)(?<![a-z])(?:avg|average|mean|median|per|eta|remaining|estimated?|expected|will|would|should|may|might|can"
    r"|usually|next|retry(?:ing)?|expires?|scheduled|if|p\d\d)(?![a-z])"
)
SETTING = (
    r"(?i)time ?out|(?<![a-z])(?:interval|limit|max|maximum|min|minimum|every|wait|waiting|sleep|sleeping|delay|ttl"
    r"|deadline|budget|threshold|left|up to|uptime|alive|period|window|backoff|user|sys|system|std|audio|video|length"
    r"|config|default|set to|setting|using|within|start time|end time|current|date)(?![a-z])"
    r"|\b(?:after|for|at|to|of|than|by|in|is)$"
)
# "I", "it", "the": a person wrote this line, or it is code.
PROSE = r"(?i)\b(?:i|it|we|you|my|our|this|that|the|a|an|is|was|are|now|only|but|which|when|and)\b|^#|[\"'=]|\w\(\S|//"
# "time (ms) | forward: 210.40 | backward: 498.10"
UNIT_GIVEN_ONCE = rf"\btime \((?P<unit>{units.TIME_UNIT})\) ?[|\t]"
TIMER = rf"(?<=[|\t]) ?([\w /-]{{1,60}}): ({units.NUMBER}) ?(?=[|\t]|$)"
# "real 0m15,312s", "real 1.20", "0.00user 0.00system 0:00.70elapsed", "make  1.2s user 0.1s system 98% cpu 1.337 total"
SHELL_TIME = (
    r"real\s{1,12}(?P<real>(?:\d{1,6}m ?)?\d{1,9}[.,]\d{1,6}s?)$"
    r"|[\d.]{1,12}user [\d.]{1,12}system (?P<elapsed>[\d:.]{1,14})elapsed"
    r"|Elapsed \(wall clock\) time \(h:mm:ss or m:ss\): (?P<Elapsed>[\d:.]{1,14})$"
    r"|.{0,200}?s system \d{1,5}% cpu (?P<total>[\d:.]{1,14}) total$"
)
# "400/400 - 2s - 6ms/step", "400/400 ━━━━━━━ 1s 3ms/step", "400/400 [======] - 2s 5ms/step"
KERAS_EPOCH = r"(\d{1,9})/\1 [^\d]{1,80}(?P<seconds>\d{1,9})s(?: -)?(?: (?P<each>\d{1,9}[mu]?s)/step| - | |$)"

pattern = cache(re.compile)


class Timing(NamedTuple):
    name: str
    time: units.Time
    # It covers a whole process or epoch, so the stamps around its line say nothing of its start.
    is_unplaced: bool = False


def timings(message: str, *, is_logged: bool, epoch: str) -> list[Timing]:
    """`is_logged`: a logger wrote the line, so it is no prose. `epoch` is the last Keras epoch announced."""
    if len(message) > LONGEST_MESSAGE:
        return []
    try:
        if found := pattern(SHELL_TIME).match(message):
            return [Timing(found.lastgroup or "", _time(found[found.lastgroup or 0]), is_unplaced=True)]
        if found := pattern(KERAS_EPOCH).match(message):
            return [Timing(epoch or UNKNOWN_EPOCH, _epoch_time(found), is_unplaced=True)]
        if "time (" in message and (found := pattern(UNIT_GIVEN_ONCE).search(message)):
            timers = pattern(TIMER).findall(message, found.end() - 1)
            return [Timing(name.strip(), units.parse_time(value, found["unit"])) for name, value in timers]
        return list(_stated(message, is_logged))
    except ValueError:
        return []


def _time(text: str) -> units.Time:
    is_grouped = pattern(r"(?<![\dm])[1-9]\d{0,2},\d{3}(?:[.,]| ?(?:[nuµμm]s|mi[cl]|nano))").search(text)
    return units.parse_duration(text, "s", "," if "," in text and not is_grouped else ".")


def _epoch_time(found: re.Match[str]) -> units.Time:
    """Keras rounds to whole seconds; steps x time per step is used where that is the finer figure."""
    whole = units.parse_time(found["seconds"], "s")
    if found["each"]:
        each, steps = units.parse_time(found["each"]), int(found[1])
        product = units.Time(each.ns * steps, each.rounding_ns * steps)
        if (
            product.rounding_ns < whole.rounding_ns
            and abs(product.ns - whole.ns) <= product.rounding_ns + whole.rounding_ns
        ):
            return product
    return whole


def _stated(message: str, is_logged: bool) -> Iterator[Timing]:
    position = 0
    for found in pattern(DURATION).finditer(message):
        before, after = message[position : found.start()][-300:], message[found.end() :]
        name = _name(before.lstrip(" ,;|\t") if position else before, found[0], after, is_logged)
        is_prose = not is_logged and (
            pattern(r" ?[a-z]{2,20} [a-z]").match(after) and not after.startswith(" in total")
        )
        if name and not is_prose:
            yield Timing(name, _time(found[0]))
        position = found.end()


def _name(before: str, duration: str, after: str, is_logged: bool) -> str | None:
    clause = pattern(r"[,;|\t] ?| - |\(").split(before)[-1] if not before.rstrip().endswith(")") else before
    if (verb := pattern(VERB).search(before)) and (not verb["bare"] or pattern(PAST).search(before)):
        name, doubts = before[: verb.start()].strip(" ,:-.(") or verb[0].strip(" :="), [NOT_MEASURED]
        doubts += [SETTING] * bool(verb["bare"] and pattern(SETTING).match(name))
    elif pattern(KEY).search(clause):
        name, doubts = (
            pattern(r"^\w{1,40}(?:print|timings)\w{0,20}: *").sub("", clause).strip(" :="),
            [NOT_MEASURED, SETTING],
        )
    elif after.startswith(" elapsed"):
        name, doubts = before.strip(" ,:-(") or "elapsed", [NOT_MEASURED]
    elif after.strip() in ("", ".") and "." in duration and ":" not in duration and not verb:
        # With no word for measuring, only a fractional value that ends the line counts.
        name, doubts = before.strip(" :=-\t"), [NOT_MEASURED, SETTING, r"\d ?(?:[num]?s|%)(?!\w)|^[^a-zA-Z]*+$|[,;=]"]
    else:
        return None
    if not is_logged and (len(name.split()) > LONGEST_BARE_LABEL or pattern(PROSE).search(name)):
        return None
    return None if any(pattern(doubt).search(name) for doubt in doubts) else name
