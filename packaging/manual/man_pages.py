"""Writes man(7) source."""

import datetime
import os
import time
from typing import Iterator

from help_text import Command
from settings_text import Paragraph

SETTINGS_PAGE = "jankbox.conf"


def escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = "".join(letter if letter.isascii() else rf"\[u{ord(letter):04X}]" for letter in text)
    return rf"\&{text}" if text.startswith(".") else text


def bold(text: str) -> str:
    return rf"\fB{escaped(text)}\fR"


def page_name(command: Command) -> str:
    return "-".join(command.words)


def heading(name: str, section: int, version: str, summary: str) -> Iterator[str]:
    seconds = int(os.environ.get("SOURCE_DATE_EPOCH", time.time()))
    date = datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).date()
    yield f'.TH {escaped(name.upper())} {section} {date} "{version}" "jankbox manual"'
    yield from (".nh", ".ad l", ".SH NAME")
    yield rf"{escaped(name)} \- {escaped(summary.split('. ')[0].rstrip('.'))}"


def see_also(pages: list[tuple[str, int]]) -> Iterator[str]:
    yield ".SH SEE ALSO"
    if pages:
        yield ", ".join(f"{bold(name)}({section})" for name, section in pages)
    yield from (".PP", "The whole manual starts at README.md, in share/doc/jankbox under the prefix.")


def exit_status(command: Command) -> str:
    if "-- COMMAND [ARGUMENT]..." in command.operands or "exit status" in command.summary:
        return "That of the program. If jankbox itself fails, it says why, and the status is not 0."
    return "0 on success, 1 on failure, and 2 on wrong usage."


def command_page(command: Command, version: str) -> Iterator[str]:
    yield from heading(page_name(command), 1, version, command.summary)
    yield from (".SH SYNOPSIS", f"{bold(' '.join(command.words))} {escaped(command.operands)}")
    yield from (".SH DESCRIPTION", escaped(command.summary))
    if command.notes:
        yield from (".PP", ".nf", *map(escaped, command.notes), ".fi")
    if command.subcommands:
        yield ".SH COMMANDS"
    for subcommand in command.subcommands:
        yield from (".TP", bold(subcommand.words[-1]), escaped(subcommand.summary))
        yield f"See {bold(page_name(subcommand))}(1)."
    if command.options:
        yield ".SH OPTIONS"
    for option in command.options:
        names = ", ".join(bold(name) for name in (option.short, option.name) if name)
        yield from (".TP", rf"{names} \fI{escaped(option.value)}\fR" if option.value else names)
        yield escaped(option.help)
    yield from (".SH EXIT STATUS", exit_status(command))
    parent = [("-".join(command.words[:-1]), 1)] if len(command.words) > 1 else []
    yield from see_also(parent + ([(SETTINGS_PAGE, 5)] if command.takes_settings else []))


def settings_page(paragraphs: list[Paragraph], version: str) -> Iterator[str]:
    yield from heading(SETTINGS_PAGE, 5, version, "Settings of the jankbox flight recorder")
    yield from (".SH SYNOPSIS", "/etc/jankbox/jankbox.conf", ".br", "/etc/jankbox/device.conf")
    yield ".SH DESCRIPTION"
    section = ""
    for paragraph in paragraphs:
        if paragraph.section != section:
            section = paragraph.section
            yield f".SS [{section}]"
        keys = [f"{bold(key)} = {escaped(default)}".rstrip() for key, default in paragraph.defaults.items()]
        yield ".TP\n" + "\n.TQ\n".join(keys) if keys else ".PP"
        yield from map(escaped, paragraph.comment)
    yield from see_also([("jankboxd", 1), ("jankbox", 1)])
