"""The benchmark's times as bars, in SVG."""

from collections.abc import Mapping

_COLOURS = {"mrjs": "#1b6ef3", "pipeline": "#9aa3ad", "Node.js": "#9aa3ad", "mapReduce": "#9aa3ad"}
_LEFT, _WIDTH, _BAR, _GAP = 180, 460, 16, 12


def draw(results: Mapping[str, Mapping[str, float]]) -> str:
    scale = _WIDTH / max(time for times in results.values() for time in times.values())
    parts, y = ['<text x="10" y="20">Seconds for the whole job; shorter is better</text>'], 34
    for case, times in results.items():
        parts.append(f'<text x="10" y="{y + 12}" font-weight="bold">{case}</text>')
        for name in (name for name in _COLOURS if name in times):
            length = times[name] * scale
            bar = f'width="{length:.0f}" height="{_BAR - 4}"'
            parts += [
                f'<text x="{_LEFT - 6}" y="{y + 12}" text-anchor="end">{name}</text>',
                f'<rect x="{_LEFT}" y="{y + 2}" {bar} fill="{_COLOURS[name]}"/>',
                f'<text x="{_LEFT + length + 6:.0f}" y="{y + 12}">{times[name]:.1f}</text>',
            ]
            y += _BAR
        y += _GAP
    size = f'width="{_LEFT + _WIDTH + 50}" height="{y}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} style="font: 12px sans-serif">',
            f'<rect {size} fill="white"/>',
            *parts,
            "</svg>\n",
        ]
    )
