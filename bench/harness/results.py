"""Measured figures beside their targets, and the table that shows them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    """One line of the table."""

    title: str
    ours: str
    peers: str
    figure: str
    target: str
    met: bool

    def cells(self) -> list[str]:
        verdict = "MISSED" if not self.met else "met" if self.target else ""
        return [self.title, self.ours, self.peers, self.figure, self.target, verdict]


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def megabytes(size: int) -> str:
    return f"{size / 1e6:.0f} MB"


def table(results: list[Result]) -> str:
    """The results in Markdown, aligned so that they also read well in a terminal."""
    rows = [["Case", "numdip", "Peers", "Result", "Target", "Verdict"], ["---"] * 6]
    rows += [result.cells() for result in results]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
