"""The rows that benchmarks give, and the table that they make."""

from dataclasses import dataclass
from typing import Sequence


@dataclass(frozen=True)
class Row:
    measure: str
    result: str
    target: str = ""
    verdict: str = ""


def judged(measure: str, result: str, target: str, met: bool) -> Row:
    return Row(measure, result, target, "met" if met else "MISSED")


def skipped(measure: str, reason: str) -> Row:
    return Row(measure, reason, verdict="skipped")


def series(values: Sequence[float], digits: int = 1) -> str:
    return " / ".join(f"{value:,.{digits}f}" for value in values)


def render(sections: dict[str, list[Row]]) -> str:
    heading = Row("measure", "result", "target")
    rows = [heading, *(row for section in sections.values() for row in section)]
    measure, result, target = (max(len(getattr(row, column)) for row in rows)
                               for column in ("measure", "result", "target"))

    def line(row: Row) -> str:
        cells = (row.measure.ljust(measure), row.result.ljust(result), row.target.ljust(target), row.verdict)
        return "  " + "  ".join(cells).rstrip()

    lines = [line(heading)]
    for name, section in sections.items():
        lines += [name, *map(line, section)]
    verdicts = [row.verdict for row in rows]
    tally = ", ".join(f"{verdicts.count(word)} {word.lower()}" for word in ("met", "MISSED", "skipped"))
    return "\n".join([*lines, "", tally])
