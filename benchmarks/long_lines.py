"""Looks for text that costs more than linear time: stretches a line of each sample, and compares two lengths.

long_lines.py [TRIALS [SEED]]
"""

import random
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from trace2perfetto import ConversionError, convert

SAMPLES = Path(__file__).parent.parent / "tests" / "samples"
FILLERS = [
    *" \t1a(<[{|,;\"'-=:./\\*`#>@%│─",
    "1 ",
    "a ",
    "1,",
    "1.0ms ",
    "a::",
    "/a",
    "[a] ",
    "| ",
    "\x1b[",
    "a=",
    "<a>",
]
LENGTH, FACTOR = 50_000, 4
NEGLIGIBLE_SECONDS = 0.25


def cpu_seconds(text: str, folder: Path) -> float:
    (folder / "input").write_text(text, encoding="utf-8")
    started = time.process_time()
    with suppress(ConversionError):
        convert(folder / "input", folder / "output", redact=True, report=True)
    return time.process_time() - started


def main(trials: int = 2000, seed: int = 0) -> bool:
    paths = sorted(path for path in SAMPLES.rglob("*") if path.suffix in (".txt", ".csv", ".log", ".md", ".tsv"))
    choose, found = random.Random(seed), 0
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(trials):
            path = choose.choice(paths)
            text = path.read_text(encoding="utf-8", errors="replace")[:4000]
            at = choose.randrange(len(text))
            at = choose.choice([at, at, text.rfind("\n", 0, at) + 1, text.find("\n", at)])
            filler = choose.choice([choose.choice(FILLERS), text[at : at + choose.randint(1, 12)].replace("\n", " ")])
            short, long = (
                text[:at] + filler * (length // len(filler or " ")) + text[at:] for length in (LENGTH, LENGTH * FACTOR)
            )
            seconds = cpu_seconds(short, Path(folder))
            if seconds > NEGLIGIBLE_SECONDS and cpu_seconds(long, Path(folder)) > 2 * FACTOR * seconds:
                found += 1
                print(f"{path.name}: {filler!r} repeated at character {at}: {seconds:.1f} s", flush=True)
    print(f"{trials} long lines, {found} worse than linear")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
