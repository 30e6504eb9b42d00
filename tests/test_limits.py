"""Past a limit, or on nonsense, comes a clear refusal."""

import gzip
import json

import mutation
import pytest
from expectations import EXAMPLES

from trace2perfetto import ConversionError, convert
from trace2perfetto.model import limits

CROSSING = json.dumps([{"ph": "X", "name": "a", "ts": index, "dur": 100} for index in range(20)])
DEEP = "Section ncalls time %tot\n" + "".join(f"{'  ' * depth}level  1  1.00s  100%\n" for depth in range(300))


@pytest.mark.parametrize(
    ("limit", "value", "content", "cause"),
    [
        ("LINE_CHARACTERS", 1000, b"x" * 2000, ":1: the line is longer"),
        ("FREELY_UNPACKED_BYTES", 1 << 20, gzip.compress(bytes(8 << 20)), "100 times its size"),
        ("UNPACKED_BYTES", 100, gzip.compress(b"x\n" * 100), "piped or packed"),
        ("EVENTS", 100, (EXAMPLES / "training.sqlite").read_bytes(), "100 events"),
        ("TRACKS", 3, (EXAMPLES / "training.sqlite").read_bytes(), "3 tracks"),
        ("TABLE_ROWS", 3, (EXAMPLES / "nvprof.txt").read_bytes(), "3 table rows"),
        ("LANES", 5, CROSSING, "5 slices overlap"),
        ("DEPTH", limits.DEPTH, DEEP, ":202: the table is nested deeper"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isupper() else "",
)
def test_limits(monkeypatch, write, tmp_path, limit, value, content, cause):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(ConversionError, match=cause):
        convert(write(content), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("kind", ["text", "database", "pstats", "trace"])
def test_mutated_samples_convert_or_are_refused(kind, tmp_path):
    originals = mutation.seeds(tmp_path)[kind]
    converted = sum(mutation.attempt(originals, tmp_path, seed) for seed in range(300 if kind == "text" else 80))
    assert converted > 0
