"""Results, and their Markdown."""

import os
import platform
import re
from dataclasses import dataclass, field
from pathlib import Path

COST_COLUMNS = ("Wall", "CPU", "Peak memory", "Requests")


@dataclass(frozen=True)
class Target:
    measure: str
    goal: str
    found: str
    met: bool


@dataclass
class Section:
    title: str
    note: str
    columns: tuple[str, ...]
    rows: list[tuple] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    # For the chart: what is drawn, and seconds by label.
    chart_title: str = ""
    bars: dict[str, float] = field(default_factory=dict)

    def add(self, *cells) -> None:
        self.rows.append(cells)

    def at_most(self, measure, found, limit, unit) -> None:
        self.targets.append(
            Target(measure, f"at most {limit:,g}{unit}", _figure(found) + unit, found <= limit)
        )

    def at_least(self, measure, found, limit, unit) -> None:
        self.targets.append(
            Target(measure, f"at least {limit:,g}{unit}", _figure(found) + unit, found >= limit)
        )

    def inconclusive(self, measure, goal) -> None:
        self.targets.append(Target(measure, goal, "lost in noise", met=False))

    def markdown(self) -> str:
        return f"## {self.title}\n\n{self.note}\n\n{table(self.columns, self.rows)}\n"


def machine(cluster) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    version = cluster.api.request("GET", "/version")["gitVersion"]
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, shared with "
        f"the servers; Python {platform.python_version()}; Kubernetes {version}"
    )


def targets_markdown(targets: list[Target]) -> str:
    rows = [(t.measure, t.goal, t.found, "met" if t.met else "**missed**") for t in targets]
    return f"## Targets\n\n{table(('Measure', 'Target', 'Found', 'Result'), rows)}\n"


def table(columns, rows) -> str:
    cells = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in (columns, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def cost_cells(run) -> tuple:
    return seconds(run.costs.wall), seconds(run.costs.cpu), megabytes(run.costs.peak), run.requests


def seconds(value: float) -> str:
    if abs(value) < 0.001:
        return f"{value * 1e6:.0f} µs"
    return f"{value * 1000:.1f} ms" if abs(value) < 0.1 else f"{value:.2f} s"


def megabytes(value: float) -> str:
    return f"{value / 1e6:.1f} MB"


def _figure(value) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
