"""Any table with a name and a time: CSV, TSV, Markdown, box-drawn or aligned text."""

from trace2perfetto.readers.generic import finding
from trace2perfetto.readers.reading import Format

FORMAT = Format(
    "table", "any table with a name and a time (CSV, TSV, Markdown, boxed, aligned)", read_rest=finding.read
)
