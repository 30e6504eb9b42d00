"""Categories, names and tracks: the vocabulary that summaries and timelines share."""

from enum import IntEnum
from typing import NamedTuple

Value = bool | int | float | str
Arguments = dict[str, Value]

SEPARATOR = " · "
# Perfetto shows an empty name one way in protobuf and another in JSON.
UNNAMED = "(unnamed)"
SYNTHETIC_SUFFIX = " (synthetic)"


class Category(IntEnum):
    """In the order of their tracks."""

    CPU = 0
    RANGE = 1
    API = 2
    KERNEL = 3
    MEMCPY = 4
    INCLUSIVE = 5
    UNLISTED = 6
    LOG = 7
    MARK = 8

    @property
    def label(self) -> str:
        return self.name.lower()

    @property
    def is_timed(self) -> bool:
        """Each measurement appears exactly once among the timed categories."""
        return self <= Category.MEMCPY

    @property
    def is_instant(self) -> bool:
        return self >= Category.LOG

    @property
    def heading(self) -> str:
        return ("CPU", "Ranges", "API", "GPU kernels", "Memcpy", "Inclusive", "Unlisted", "Log", "Marks")[self]


CATEGORIES = {category.label: category for category in Category}


class Name(NamedTuple):
    """`full` is set where `shown` is shortened, `mangled` where we demangled."""

    shown: str
    full: str = ""
    mangled: str = ""

    @property
    def printed(self) -> str:
        return self.full or self.shown

    @property
    def arguments(self) -> Arguments:
        return {key: text for key, text in (("full_name", self.full), ("mangled_name", self.mangled)) if text}


def as_name(name: str | Name) -> Name:
    return Name(name or UNNAMED) if isinstance(name, str) else name if name.shown else name._replace(shown=UNNAMED)


def thread_name(number: int | str, name: str = "") -> str:
    return f"{name} ({number})" if name else f"thread {number}"


class Track(NamedTuple):
    """Where rows or slices belong. Equal tracks are one track."""

    category: Category
    title: str = ""
    process: str = ""
    thread: str = ""
    device: str = ""
    stream: str = ""
    description: str = ""
    # Whether a slice that lies within another is part of it, or merely ran at the same time.
    nests: bool = True
    synthetic: bool = False
    # In a trace that was read back: where its lane stood. Such tracks keep their order, and may share a name.
    lane: int = -1

    def name(self, *, with_process: bool = False) -> str:
        places = self.device, self.process if with_process else "", self.stream, self.thread
        return SEPARATOR.join(filter(None, (self.title or self.category.heading, *places)))
