"""Reads a SQLite file that may be damaged or hostile: only real tables, only what is there, never for long."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from trace2perfetto.model.diagnostics import ConversionError, Diagnostics
from trace2perfetto.model.timeline import MISSING, Column
from trace2perfetto.source.files import File

BATCH_ROWS = 32768
LARGEST_VALUE_BYTES = 64 << 20
# SQLite steps allowed per byte of file. A sound file needs under 5; pages that refer to each other need any number.
STEPS_PER_BYTE = 100
STEPS_PER_CHECK = 100_000
FAULTS = (sqlite3.Error, UnicodeDecodeError, MemoryError)


@contextmanager
def open_database(file: File, diagnostics: Diagnostics) -> Iterator["Database"]:
    try:
        with closing(sqlite3.connect(f"{file.path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as connection:
            yield Database(connection, file, diagnostics)
    except FAULTS as error:
        raise ConversionError(f"{file.name}: the database is damaged ({error}); copy or export it again") from None


class Database:
    """A missing table reads as empty, and a missing column as NULL."""

    def __init__(self, connection: sqlite3.Connection, file: File, diagnostics: Diagnostics) -> None:
        self._connection, self._file, self._diagnostics = connection, file, diagnostics
        self._checks_left = 100 + file.path.stat().st_size * STEPS_PER_BYTE // STEPS_PER_CHECK
        connection.text_factory = lambda data: data.decode(errors="replace")
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LARGEST_VALUE_BYTES)
        connection.set_progress_handler(self._out_of_steps, STEPS_PER_CHECK)
        # With a writable schema, SQLite opens a file that is shorter than its header says. The file stays read-only.
        connection.executescript(
            "PRAGMA trusted_schema = OFF; PRAGMA writable_schema = ON; PRAGMA cell_size_check = ON"
        )
        entries = connection.execute("SELECT name, type = 'table' AND rootpage > 0 FROM sqlite_master").fetchall()
        self.tables = {name for name, is_table in entries if is_table}
        self._others = {name for name, _ in entries} - self.tables

    def columns(self, table: str) -> set[str]:
        """Without generated columns, whose expressions could cost anything."""
        if table in self._others:
            self._warn(f"{table} is not a plain table, as a profiler would write it; skipped")
        if table not in self.tables:
            return set()
        return {row[1] for row in self._connection.execute(f'PRAGMA table_info("{table}")')}

    def rows(self, table: str, *names: str, where: str = "1") -> Iterator[tuple[Any, ...]]:
        """For small tables, and for text."""
        if present := self.columns(table):
            cells = ", ".join(f'"{name}"' if name in present else "NULL" for name in names)
            try:
                yield from self._connection.execute(f'SELECT {cells} FROM "{table}" NOT INDEXED WHERE {where}')
            except FAULTS as error:
                self._damaged(table, error)

    def text(self, table: str, key: str, column: str, wanted: int) -> str | None:
        """One value of a table that is keyed by its row id."""
        try:
            row = self._connection.execute(f'SELECT "{key}", "{column}" FROM "{table}" WHERE _rowid_ = ?', (wanted,))
            found, value = row.fetchone() or (None, None)
        except FAULTS:
            return None
        return value if found == wanted and isinstance(value, str) else None

    def batches(self, table: str, numbers: Sequence[str], others: Sequence[str] = ()) -> Iterator[dict[str, Column]]:
        """Whole-number columns as int64 with MISSING for NULL, and `others` as objects, some thousand rows at a time.

        SQLite joins each column into one string and numpy parses it, which is several times faster than fetching rows.
        """
        present = self.columns(table)
        wanted = [name for name in numbers if name in present]
        if not wanted:
            return
        size, first, last = BATCH_ROWS, -(1 << 63), None
        while size:
            try:
                after = self._row_id(table, f"WHERE _rowid_ >= {first} ORDER BY _rowid_ LIMIT 1 OFFSET {size}")
                where = f"_rowid_ >= {first}" + ("" if after is None else f" AND _rowid_ < {after}")
                batch = self._batch(table, wanted, [name for name in others if name in present], where)
            except FAULTS as error:
                # Smaller batches reach up to the damage.
                size //= 8
                self._damaged(table, error)
                continue
            if count := len(batch[wanted[0]]):
                absent = {name: np.full(count, MISSING) for name in numbers if name not in present}
                yield batch | absent | {name: np.full(count, None) for name in others if name not in present}
            if after is None or after <= first:
                return
            first = after
            last = last or self._last_row_id(table)
            self._diagnostics.progress(f"reading {self._file.base_name}, {table}", first, last)

    def _row_id(self, table: str, clauses: str) -> int | None:
        row = self._connection.execute(f'SELECT _rowid_ FROM "{table}" {clauses}').fetchone()
        return row[0] if row and isinstance(row[0], int) else None

    def _last_row_id(self, table: str) -> int:
        try:
            return self._row_id(table, "ORDER BY _rowid_ DESC LIMIT 1") or 1
        except FAULTS:
            return 1

    def _batch(self, table: str, numbers: list[str], others: list[str], where: str) -> dict[str, Column]:
        cells = [f'ifnull("{name}", {MISSING})' for name in numbers]
        columns = self._parsed(table, cells, where)
        if columns is None:
            self._warn(f"rows of {table} hold text where a number belongs; skipped")
            where += "".join(f" AND typeof(\"{name}\") IN ('integer', 'real', 'null')" for name in numbers)
            columns = self._parsed(table, [f"CAST({cell} AS INTEGER)" for cell in cells], where)
        batch = dict(zip(numbers, columns or [], strict=False))
        for name in others:
            values = [value for (value,) in self._connection.execute(f'SELECT "{name}" FROM "{table}" WHERE {where}')]
            batch[name] = np.fromiter(values, object, len(values))
        if not batch or len({len(column) for column in batch.values()}) > 1:
            raise sqlite3.DataError("columns of unequal length")
        return batch

    def _parsed(self, table: str, cells: list[str], where: str) -> list[Column] | None:
        joined = ", ".join(f"CAST(group_concat({cell}) AS BLOB)" for cell in cells)
        count, *texts = self._connection.execute(f'SELECT count(), {joined} FROM "{table}" WHERE {where}').fetchone()
        if not count:
            return [np.empty(0, np.int64) for _ in cells]
        if any(text is None or text.translate(None, b"0123456789,-") for text in texts):
            return None
        try:
            columns = [np.fromstring(text, np.int64, sep=",") for text in texts]
        except (ValueError, DeprecationWarning):
            return None
        return columns if all(len(column) == count for column in columns) else None

    def _out_of_steps(self) -> bool:
        self._checks_left -= 1
        return self._checks_left < 0

    def _damaged(self, table: str, error: Exception) -> None:
        # Ctrl-C inside the progress handler reaches us as an interrupted query.
        if str(error) == "interrupted" and self._checks_left >= 0:
            raise KeyboardInterrupt
        text = f"{table} is cut short or damaged, so some of its rows are missing; copy or export the file again"
        if all(message.text != text or message.file != self._file.name for message in self._diagnostics.warnings):
            self._warn(text)

    def _warn(self, text: str) -> None:
        self._diagnostics.warn(text, file=self._file.name)
