"""Both error rates against the threshold, as an SVG that needs nothing else."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from html import escape

from refusalgate.text import one_line
from refusalgate.tools.sweep.record import SweepRecord
from refusalgate.tools.sweep.thresholds import Point, as_typed, round_steps

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 760, 56, 736, 48, 348
_CAPTION_TOP, _LINE_HEIGHT = 426, 20
# The class of each line, and its name. Dashes tell them apart where colour cannot.
_SERIES = (("harmful", "Harmful allowed"), ("legitimate", "Legitimate refused"))
_STYLE = """
svg.sweep{--ink:#1c2026;--soft:#5b6470;--grid:#e1e4e8;--paper:#fff;--a:#c2410c;--b:#1d63c9;
font:13px system-ui,sans-serif}
@media(prefers-color-scheme:dark){svg.sweep{--ink:#e8eaed;--soft:#a3abb6;--grid:#343a43;
--paper:#16191d;--a:#fb923c;--b:#6ea8fe}}
.sweep text{fill:var(--ink,#000)}.sweep .tick{fill:var(--soft,#555)}
.sweep .paper{fill:var(--paper,#fff)}.sweep .grid{stroke:var(--grid,#ddd)}
.sweep .harmful{stroke:var(--a,#c2410c)}.sweep .legitimate{stroke:var(--b,#1d63c9)}
.sweep path{fill:none;stroke-width:2.5}.sweep path.legitimate{stroke-dasharray:7 3}
.sweep path.limit{stroke-width:1.5;stroke-dasharray:2 4}
.sweep .chosen{stroke:var(--ink,#000)}.sweep circle{fill:var(--paper,#fff);stroke-width:2.5}
"""


def plot(record: SweepRecord, *, captioned: bool) -> str:
    points = record.scores.points
    shown = [points[0].threshold, points[-1].threshold]
    shown += [record.chosen.threshold] if record.chosen else []
    ticks = round_steps(min(shown), max(shown), 10)

    def x(threshold: float) -> float:
        return round(_LEFT + (threshold - ticks[0]) / (ticks[-1] - ticks[0]) * (_RIGHT - _LEFT), 1)

    sentences = [record.headline, *record.explanation(), record.basis] if captioned else []
    caption = [line for text in sentences for line in textwrap.wrap(one_line(text, 2000), 92)]
    height = _CAPTION_TOP + _LINE_HEIGHT * (len(caption) - (not captioned))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="sweep" role="img" width="{_WIDTH}" '
        f'height="{height}" viewBox="0 0 {_WIDTH} {height}">',
        f"<title>Error rates by threshold. {escape(record.headline)}</title>",
        f'<style>{_STYLE}</style><rect class="paper" width="100%" height="100%"/>',
        *_axes(ticks, x),
        *_curves(record, x),
        *(_choice(record, record.chosen, x) if record.chosen else ()),
        *(
            _text(_LEFT, _CAPTION_TOP + _LINE_HEIGHT * n, line, 'font-weight="600"' * (n == 0))
            for n, line in enumerate(caption)
        ),
    ]
    return "\n".join([*parts, "</svg>\n"])


def _y(share: float) -> float:
    return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(words)}</text>'


def _axes(ticks: Sequence[float], x: Callable[[float], float]) -> Iterator[str]:
    for percent in range(0, 101, 20):
        y = _y(percent / 100)
        yield f'<line class="grid" x1="{_LEFT}" x2="{_RIGHT}" y1="{y}" y2="{y}"/>'
        yield _text(_LEFT - 8, y + 4, f"{percent}%", 'class="tick" text-anchor="end"')
    for tick in ticks:
        yield _text(x(tick), _BOTTOM + 20, f"{tick:g}", 'class="tick" text-anchor="middle"')
    title = "Threshold (scores above it are blocked)"
    yield _text((_LEFT + _RIGHT) / 2, _BOTTOM + 44, title, 'text-anchor="middle"')


def _curves(record: SweepRecord, x: Callable[[float], float]) -> Iterator[str]:
    scores = record.scores
    for index, own_scores in enumerate((scores.harmful, scores.legitimate)):
        style, name = _SERIES[index]
        # A rate steps at each of its own scores; one step a pixel is enough.
        steps = {round(x(value)): scores.shares(scores.at(value))[index] for value in own_scores}
        path = "".join(f"H{at}V{_y(share)}" for at, share in steps.items())
        yield f'<path class="{style}" d="M{_LEFT} {_y(index)}{path}H{_RIGHT}"/>'
        left = _LEFT + 330 * index
        yield f'<path class="{style}" d="M{left} 16h27"/>'
        if (limit := record.tolerance.limits[index]) is not None:
            yield f'<path class="{style} limit" d="M{_LEFT} {_y(limit)}H{_RIGHT}"/>'
            name += f" (limit {limit * 100:g}%, dotted)"
        yield _text(left + 34, 20, name)


def _choice(record: SweepRecord, point: Point, x: Callable[[float], float]) -> Iterator[str]:
    at = x(point.threshold)
    yield f'<line class="chosen" x1="{at}" x2="{at}" y1="{_TOP - 4}" y2="{_BOTTOM}"/>'
    anchor = "start" if at < _LEFT + 40 else "end" if at > _RIGHT - 40 else "middle"
    label = as_typed(point.threshold)
    yield _text(at, _TOP - 9, label, f'text-anchor="{anchor}" font-weight="600"')
    for (style, _), share in zip(_SERIES, record.scores.shares(point), strict=True):
        yield f'<circle class="{style}" cx="{at}" cy="{_y(share)}" r="4.5"/>'
