"""The samples, and the rules that a sample's FILE.expect.json sets for its trace.

rows         over the whole file, the slices of that name and category (or of those `lines`) add up to `total_ns`,
             within a relative `tolerance`, and to `calls`, and one lies directly inside `parent`
slices       the number of slices in the timed categories
absent       names that are no durations; `decoy_lines` likewise
timing       "synthetic": every slice is marked so; "real": not all are
refuse       there is nothing to draw
truth        "tool": values from the profiler's own data; "model-labelled": values read off the file
"""

import json
from pathlib import Path

from engine import timed

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "tests" / "samples"
EXAMPLES = ROOT / "examples"
SIDECAR = ".expect.json"


def samples(folder=SAMPLES):
    return [path.with_name(path.name.removesuffix(SIDECAR)) for path in sorted(Path(folder).rglob(f"*{SIDECAR}"))]


def expected(sample):
    return json.loads(Path(f"{sample}{SIDECAR}").read_bytes())


def is_known_gap(sample):
    lines = (ROOT / "tests" / "known-gaps.txt").read_text(encoding="utf-8").splitlines()
    return any(sample.as_posix().endswith(line.split()[0]) for line in lines if line.strip() and line[0] != "#")


def squeezed(text):
    return " ".join(text.split())


def problems(slices, expect):
    slices = timed(slices)
    found = [problem for row in expect.get("rows", []) for problem in _row_problems(slices, row, expect["rows"])]
    found += [f"{name!r} is drawn" for name in expect.get("absent", []) if any(s.dur for s in _named(slices, name))]
    found += [f"line {s.args['line']} is drawn" for s in slices if s.args.get("line") in expect.get("decoy_lines", [])]
    if len(slices) != expect.get("slices", len(slices)):
        found.append(f"{len(slices)} slices, not {expect['slices']}")
    if slices and max(s.ts + s.dur for s in slices) - min(s.ts for s in slices) > expect.get("max_end_ns", 1 << 63):
        found.append("longer than the capture")
    marks = {bool(s.args.get("synthetic")) for s in slices}
    if (expect.get("timing"), marks) in (("real", {True}), ("synthetic", {False}), ("synthetic", {False, True})):
        found.append(f"timing is not {expect['timing']}")
    return found


def _named(slices, name):
    return [s for s in slices if squeezed(name) in (squeezed(s.printed), s.args.get("mangled_name"))]


def _row_problems(slices, row, rows):
    own = _named(slices, row["name"]) if "name" in row else slices
    if "lines" in row:
        is_shared = any(other is not row and set(other.get("lines", ())) & set(row["lines"]) for other in rows)
        own = [s for s in (own if is_shared else slices) if s.args.get("line") in row["lines"]]
    own = [s for s in own if s.category == row["category"]]
    total, calls = sum(s.dur for s in own), sum(s.calls or 1 for s in own)
    if not own:
        yield f"{row} is missing"
    elif abs(total - row.get("total_ns", total)) > row.get("tolerance", 0.005) * row.get("total_ns", 0) + 1:
        yield f"{row} has {total} ns"
    elif calls != (row.get("calls") or calls):
        yield f"{row} has {calls} calls"
    elif row.get("parent") and squeezed(row["parent"]) not in [squeezed(s.parent.printed) for s in own if s.parent]:
        yield f"{row} is not inside its parent"
