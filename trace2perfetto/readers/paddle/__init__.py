"""PaddlePaddle's three unrelated printers."""

from trace2perfetto.readers.paddle import fluid, profiler, statset
from trace2perfetto.readers.reading import Format

FORMAT = Format(
    "paddle",
    "PaddlePaddle StatSet logs, fluid Profiling Reports and paddle.profiler summaries",
    blocks=(*statset.BLOCKS, *fluid.BLOCKS, *profiler.BLOCKS),
)
