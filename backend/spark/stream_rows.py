"""Turns the streams' CSV files into typed Arrow batches, with one schema for all bundles."""

import json
from collections import Counter, defaultdict
from typing import Any, Callable, Iterable, Iterator

import pyarrow
import pyarrow.csv

# The limits of one bundle. Past them the rarest are dropped, so that no device can crowd out the fleet's.
MOST_STREAMS, MOST_COLUMNS = 64, 256
# Twice the longest row.
BLOCK_BYTES = 2 << 20
ADDED_COLUMNS = {"bundle": "string", "machine_id": "string", "date": "date", "build": "string"}
# An unknown type is text, since as a number a pseudonym such as 123456789e12 would lose its spelling.
STREAM_TYPES = {"int": "int", "float": "float", "datetime": "datetime"}
SPARK_TYPES = {"int": "LONG", "float": "DOUBLE", "datetime": "TIMESTAMP_NTZ", "string": "STRING",
               "date": "DATE"}
ARROW_TYPES = {"int": pyarrow.int64(), "float": pyarrow.float64(), "datetime": pyarrow.timestamp("us"),
               "string": pyarrow.string()}

Columns = dict[str, str]  # Types by name, in order.
Complain = Callable[[str, str], None]  # Takes a bundle's path, and what was left out of it.


def merge_layouts(layouts: Iterable[tuple[str, int]]) -> dict[str, Columns]:
    """Merges layouts, each with its count of bundles. A column gets the type that most bundles give it."""
    streams: Counter[str] = Counter()
    votes: defaultdict[str, defaultdict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for layout, bundles in layouts:
        for stream, columns in json.loads(layout).items():
            streams[stream] += bundles
            for name, kind in columns.items():
                if name not in ADDED_COLUMNS:
                    votes[stream][name][STREAM_TYPES.get(kind, "string")] += bundles
    merged = {}
    for stream, _ in streams.most_common(MOST_STREAMS):
        totals = Counter({name: kinds.total() for name, kinds in votes[stream].items()})
        kept = dict(totals.most_common(MOST_COLUMNS))
        merged[stream] = {name: kinds.most_common(1)[0][0] for name, kinds in votes[stream].items()
                          if name in kept}
    return merged


def lacking(layout: dict[str, Columns], merged: dict[str, Columns]) -> str:
    """The first few of a layout's columns that the tables do not have."""
    names = [f"{stream}.{name}" for stream, columns in layout.items() for name in columns
             if name not in merged.get(stream, {})]
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def spark_schema(columns: Columns) -> str:
    """The analyzer admits only snake_case names, so they are safe between backticks."""
    return ", ".join(f"`{name}` {SPARK_TYPES[kind]}" for name, kind in {**columns, **ADDED_COLUMNS}.items())


def typed(cells: Any, kind: str) -> Any:
    """A cell that is not of the type becomes null."""
    try:
        return cells.cast(ARROW_TYPES["string"]).cast(ARROW_TYPES[kind])
    except pyarrow.ArrowInvalid:
        if len(cells) == 1:
            return pyarrow.nulls(1, ARROW_TYPES[kind])
        half = len(cells) // 2
        return pyarrow.concat_arrays([typed(cells[:half], kind), typed(cells[half:], kind)])


def read_csv(compressed: bytes, names: list[str]) -> Any:
    """Batches of untyped cells. Only an empty cell, or a column that the file lacks, is null."""
    return pyarrow.csv.open_csv(
        pyarrow.input_stream(pyarrow.py_buffer(compressed), compression="zstd"),
        pyarrow.csv.ReadOptions(block_size=BLOCK_BYTES, use_threads=False),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.binary()), null_values=[""],
                                   strings_can_be_null=True, include_columns=names,
                                   include_missing_columns=True))


def decode(stream: str, columns: Columns, complain: Complain, bundles: Iterable[Any]) -> Iterator[Any]:
    """Each row of `bundles` has `path`, the stream's `files`, and ADDED_COLUMNS."""
    for batch in bundles:
        for row in range(batch.num_rows):
            path = batch["path"][row].as_py()
            unreadable = 0
            try:
                for file in batch["files"][row].as_py():
                    for cells in read_csv(file, list(columns)):
                        values = [typed(cells[name], kind) for name, kind in columns.items()]
                        unreadable += sum(column.null_count for column in values)
                        unreadable -= sum(column.null_count for column in cells.columns)
                        values += [pyarrow.repeat(batch[name][row], cells.num_rows) for name in ADDED_COLUMNS]
                        yield pyarrow.record_batch(values, names=[*columns, *ADDED_COLUMNS])
            except (pyarrow.ArrowInvalid, OSError) as error:
                complain(path, f"the rest of {stream}, which cannot be read: {str(error)[:200]!r}")
            if unreadable > 0:
                complain(path, f"cells of {stream} that are not of their column's type: {unreadable}")
