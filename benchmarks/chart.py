"""The results as an SVG of horizontal bars, one panel for each section that has some."""

from html import escape

from benchmarks.report import Section, seconds
from benchmarks.tools import OURS

_WIDTH, _LABELS, _LONGEST_BAR, _ROW = 790, 310, 390, 24


def svg(sections: list[Section]) -> str:
    shapes, y = [], 8
    for section in (section for section in sections if section.bars):
        y += _ROW
        shapes.append(f'<text x="16" y="{y}" font-weight="bold">{escape(section.chart_title)}</text>')
        scale = _LONGEST_BAR / max(section.bars.values())
        for label, value in sorted(section.bars.items(), key=lambda bar: bar[1]):
            y += _ROW
            length, colour = max(value * scale, 1), "#0969da" if label == OURS.label else "#afb8c1"
            shapes += [
                f'<text x="{_LABELS - 8}" y="{y}" text-anchor="end">{escape(label)}</text>',
                f'<rect x="{_LABELS}" y="{y - 13}" width="{length:.1f}" height="17" fill="{colour}"/>',
                f'<text x="{_LABELS + length + 6:.1f}" y="{y}">{seconds(value)}</text>',
            ]
        y += _ROW // 2
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y + 8}" role="img" '
            'font-family="sans-serif" font-size="13" fill="#1f2328">',
            "<title>rollout-watch beside its peers; shorter is better</title>",
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
