"""Finds the tables in a text: a header of words, with a row of as many cells below it."""

from collections.abc import Iterable, Iterator
from itertools import islice

from trace2perfetto.readers.generic import titles
from trace2perfetto.readers.generic.cells import has_content, header_cells, may_be_header, row_cells
from trace2perfetto.readers.generic.table import PlainTable
from trace2perfetto.readers.generic.titles import NUMBER, NotAProfile
from trace2perfetto.readers.reading import Reading
from trace2perfetto.source.line import Line
from trace2perfetto.source.lines import Lines

LINES_TO_FIRST_ROW = 6
MOST_RANKED_LINES = 200_000


def read(lines: Iterable[Line], reading: Reading) -> None:
    ranked: dict[str, list[Line]] = {}

    def without_rank() -> Iterator[Line]:
        held = 0
        for line in lines:
            if not line.rank:
                yield line
            elif line.rank in ranked or (may_be_header(line) and _names_a_time(line)):
                held += 1
                if held <= MOST_RANKED_LINES:
                    ranked.setdefault(line.rank, []).append(line)
                elif held == MOST_RANKED_LINES + 1:
                    reading.warn("the ranks' lines from here on were not searched for plain tables", line)

    _read_stream(Lines.of(without_rank()), reading)
    for rank, own in ranked.items():
        _read_stream(Lines.of(own, rank), reading)


def _read_stream(lines: Lines, reading: Reading) -> None:
    reading.begin_stream(lines)
    reading.opens_block = lambda line: False
    for line in lines:
        if may_be_header(line):
            _try_header(line, reading)


def _try_header(line: Line, reading: Reading) -> None:
    texts, delimiter = header_cells(line.text)
    # Words that are only one blank apart are prose, unless every one of them is a known title.
    is_spaced = not delimiter and "  " not in line.text.strip()
    if len(texts) < 2 or any(map(NUMBER.fullmatch, texts)) or (is_spaced and not all(map(titles.is_known, texts))):
        return
    ahead = list(islice(reading.lines, LINES_TO_FIRST_ROW))
    reading.lines.put_back(ahead)
    first = next(filter(has_content, ahead), None)
    cells = row_cells(first.text, delimiter, len(texts)) if first else None
    if cells is None or not any(map(NUMBER.fullmatch, cells)):
        if _names_a_time(line) and any(map(titles.is_name, texts)):
            cause = "the row below this header does not fit it" if first else "the table has a header and no rows"
            reading.suspect(f"{cause}; check that it was saved whole, with one separator throughout", line)
        return
    try:
        columns = titles.columns(texts, cells, reading.hints.columns)
    except NotAProfile as reason:
        reading.refuse(str(reason), line)
        return
    if columns:
        PlainTable(line, delimiter, columns, reading).read()
        reading.claim(line)
    elif reading.hints.columns:
        reading.suspect(f"no table has the columns that --columns names; this one has: {', '.join(texts)[:200]}", line)


def _names_a_time(line: Line) -> bool:
    texts, _ = header_cells(line.text)
    judged = [titles.title(text) for text in texts]
    is_terse = len(texts) > 1 and all(len(each.words) < 5 for each in judged)
    return is_terse and any(each.role in (*titles.TIME_ROLES, "avg") for each in judged)
