"""Reads the keys, their defaults and their comments from the shipped jankbox.conf."""

import re
from dataclasses import dataclass, field
from pathlib import Path

KEY = re.compile(r"#(\w+) =(.*)")


@dataclass
class Paragraph:
    """Comment lines, and the keys under them with their defaults. The first paragraph has no section."""

    section: str
    comment: list[str] = field(default_factory=list)
    defaults: dict[str, str] = field(default_factory=dict)


def read_settings(path: Path) -> list[Paragraph]:
    paragraphs = [Paragraph("")]
    for line in path.read_text().splitlines():
        last = paragraphs[-1]
        if match := KEY.fullmatch(line):
            last.defaults[match[1]] = match[2].strip()
        elif line.startswith("["):
            paragraphs.append(Paragraph(line.strip("[]")))
        elif not line:
            paragraphs.append(Paragraph(last.section))
        elif last.defaults:
            paragraphs.append(Paragraph(last.section, [line.lstrip("# ")]))
        else:
            last.comment.append(line.lstrip("# "))
    return [paragraph for paragraph in paragraphs if paragraph.comment or paragraph.defaults]
