"""Writes a bash completion."""

import re
import shlex
from pathlib import Path
from typing import Iterator

from help_text import Command, Option

CHOICES = re.compile(r"[a-z][\w-]*(\|[a-z][\w-]*)*")
CHOICES_IN_HELP = re.compile(r"(\w+(?:, \w+)* or \w+)(?:[;:]|$)")


def choices_in(placeholder: str) -> list[str]:
    """Returns the words of "give|revoke", or the verbs of "list | export DIR"."""
    placeholder = placeholder.removeprefix("[OPTION]...").strip()
    starts = (form.split()[0].strip("[]") for form in placeholder.split(" | ") if form.strip())
    return [word for start in starts if CHOICES.fullmatch(start) for word in start.split("|")]


def values_of(option: Option) -> list[str]:
    """Reads the values from the placeholder, or from help that begins like "html or perfetto;"."""
    listed = CHOICES_IN_HELP.match(option.help)
    return re.split(", | or ", listed[1]) if listed else choices_in(option.value)


def table(name: str, rows: dict[str, list[str]]) -> Iterator[str]:
    yield f"  local -A {name}=("
    yield from (f"    [{shlex.quote(key)}]={shlex.quote(' '.join(words))}" for key, words in rows.items())
    yield "  )"


def completion(program: Command, keys: list[str]) -> str:
    flags, operands, values = {}, {}, {}
    for command in program.family():
        path = " ".join(command.words)
        flags[path] = [option.name for option in command.options if "=" not in option.name] or ["--help"]
        if command.takes_settings:
            flags[path].append("SETTINGS")
        operands[path] = [sub.words[-1] for sub in command.subcommands] or choices_in(command.operands)
        # A subcommand's options may also come before its name.
        for option in (option for member in command.family() for option in member.options if option.value):
            for name in filter(None, (option.name, option.short)):
                values[f"{path} {name}"] = values_of(option)
    name = program.words[0]
    tables = [*table("flags", flags), *table("operands", operands), *table("values", values),
              f"  local path={name} settings={shlex.quote(' '.join('--' + key for key in keys))}"]
    template = Path(__file__).with_name("completion.bash.in").read_text()
    return template.replace("@TABLES@", "\n".join(tables)).replace("@PROGRAM@", name)
