"""The one-time cost, then one average step. For each row, one-time + steps x per-step is its total."""

from attrs import evolve

from trace2perfetto.layout import totals
from trace2perfetto.layout.fit import largest_first
from trace2perfetto.model.builder import TimelineBuilder
from trace2perfetto.model.summary import Row, Summary, total_ns
from trace2perfetto.model.track import Arguments, Category, Track
from trace2perfetto.model.units import format_time

PHASES = Track(Category.INCLUSIVE, "Phases", description="Each is as long as its longest track.", synthetic=True)


def place(builder: TimelineBuilder, summary: Summary, steps: int) -> None:
    parts = {track: _split(rows, steps) for track, rows in summary.items()}
    once = {track: rows for track, (rows, _) in parts.items() if rows}
    each = {track: _averaged(rows, steps) for track, (_, rows) in parts.items() if rows}
    once_ns = totals.place(builder, once)
    step_ns = totals.place(builder, each, once_ns) - once_ns
    step = f"one average step of {steps:,}: {format_time(step_ns)}"
    # A trace cannot set its own zoom.
    pointer = f". At the right edge, {step}; select it and press F" * (0 < step_ns < once_ns / 10)
    phases = (
        (once, 0, once_ns, f"One-time cost: {format_time(once_ns)}{pointer}"),
        (each, once_ns, step_ns, step.capitalize()),
    )
    for part, start_ns, duration_ns, name in phases:
        if part:
            builder.add(PHASES, start_ns, duration_ns, name, {"synthetic": True, "steps": steps})


def _split(rows: list[Row], steps: int) -> tuple[list[Row], list[Row]]:
    """The one-time parts of these rows, and the rest, which is still the sum over all steps."""
    once_rows, repeated_rows = [], []
    for row in rows:
        once_children, repeated_children = _split(row.children, steps)
        is_rare = row.calls is not None and row.calls < steps
        own_ns = row.total_ns if is_rare else row.dominant_call_ns
        # Each part of a parent must hold that part of its children.
        once_ns = min(max(own_ns, total_ns(once_children)), row.total_ns - total_ns(repeated_children))
        once_calls = row.calls if is_rare else 1 if own_ns else None
        repeated_calls = None if is_rare or row.calls is None else row.calls - bool(own_ns)
        if once_ns or once_children or (is_rare and not repeated_children):
            once_rows.append(_part(row, once_ns, once_calls, once_children, {"phase": "one-time"}))
        if once_ns < row.total_ns or repeated_children or not (is_rare or once_ns):
            repeated_rows.append(
                _part(row, row.total_ns - once_ns, repeated_calls, repeated_children, {"phase": "step"})
            )
    return largest_first(once_rows), largest_first(repeated_rows)


def _part(row: Row, part_ns: int, calls: int | None, children: list[Row], arguments: Arguments) -> Row:
    arguments = row.arguments | arguments | {"row_total_ns": row.total_ns}
    if part_ns == row.total_ns:
        return evolve(row, children=children, arguments=arguments)
    return Row(row.name, row.category, part_ns, calls, line=row.line, arguments=arguments, children=children)


def _averaged(rows: list[Row], steps: int) -> list[Row]:
    averaged = []
    for row in rows:
        children = _averaged(row.children, steps)
        arguments = (
            row.arguments | {"steps": steps} | ({} if row.calls is None else {"calls_per_step": row.calls / steps})
        )
        calls = row.calls // steps if row.calls and row.calls % steps == 0 else None
        mean_ns = None if row.mean_ns is None else round(row.mean_ns)
        each_ns = max((2 * row.total_ns + steps) // (2 * steps), total_ns(children))
        averaged.append(
            evolve(row, total_ns=each_ns, calls=calls, avg_ns=mean_ns, arguments=arguments, children=children)
        )
    return averaged
