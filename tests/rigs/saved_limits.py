"""Reads the agent's ledger, so that a test can wait until what must survive a kill is on disk."""

import io
from typing import NamedTuple


class SavedLimits(NamedTuple):
    minutes_with_captures: int
    minutes_with_reports: int
    unstaged: int


def varint(stream):
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value |= (byte & 0x7F) << shift
        shift += 7
    return value | byte << shift


def struct(stream):
    return io.BytesIO(stream.read(varint(stream)))


def structs(stream):
    return [struct(stream) for _ in range(varint(stream))]


def saved_limits(agent):
    """The fields are those of PersistentState in agent/state/persistent_state.h."""
    try:
        state = struct(io.BytesIO((agent.state / "ledger").read_bytes()))
    except FileNotFoundError:
        return SavedLimits(0, 0, 0)
    varint(state)  # The format.
    struct(state)  # The clock.
    captures, reports = structs(state), structs(state)
    struct(state)  # The totals.
    return SavedLimits(len(captures), len(reports), varint(state))
