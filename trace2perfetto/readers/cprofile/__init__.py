"""Python's cProfile and profile: the text of `pstats`, and the binary files of `-o`."""

from trace2perfetto.readers.cprofile import binary, text
from trace2perfetto.readers.reading import Format

FORMAT = Format("cprofile", "cProfile and pstats, as text or binary", blocks=text.BLOCKS, read_file=binary.read)
