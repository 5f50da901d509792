"""The tables of docs/kinds.md. `python -m tests.rules.kinds_table` writes them anew."""

from collections import defaultdict
from pathlib import Path

from rollout_watch.rules import Rules

PAGE = Path(__file__).parents[2] / "docs" / "kinds.md"
_SECTIONS = {"built-in": "## Built-in kinds", "catalog": "## Operators' kinds"}


def page():
    """The page's own introduction, then a table for each source of rules."""
    lines = [PAGE.read_text().partition(_SECTIONS["built-in"])[0].rstrip()]
    for source, heading in _SECTIONS.items():
        kinds = defaultdict(list)
        for info in Rules().describe():
            if info.source == source:
                kinds[info.group or "core", info.description].append(f"`{info.kind}`")
        lines += ["", heading, "", "| Group | Kinds | Current when |", "|---|---|---|"]
        lines += [f"| `{group}` | {', '.join(names)} | {when} |" for (group, when), names in kinds.items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
