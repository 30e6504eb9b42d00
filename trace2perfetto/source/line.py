"""One line of input."""

import re
from typing import NamedTuple

# "------------  ------", "├────┼───┤", "+---+---+", "|:--|--:|"
RULE = re.compile(r"(?=.{0,12}?[-=─━═]{2}|[ |:]{0,8}-[ |:-]{0,200}\|)[-=─━═_+|:│┌┐└┘├┤┬┴┼╭╮╰╯╞╡╪╒╕╘╛╤╧┏┓┡┩┳╇⋯\s]*+")


class Line(NamedTuple):
    # In the file as the user has it, whatever was joined, split or peeled.
    number: int
    text: str
    # The timestamp and logger fields that stood before the text.
    header: str = ""
    # The rank, process or service that printed it.
    rank: str = ""

    @property
    def is_rule(self) -> bool:
        return bool(RULE.fullmatch(self.text.strip()))

    @property
    def is_fence(self) -> bool:
        return self.text.lstrip().startswith(("```", "~~~"))
