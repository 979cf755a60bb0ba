"""A comparison as one HTML page: verdict, pictures, colour scale, histogram and regions."""

import base64
import io
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..geometry.kernel import Doubles
from ..matching.scales import Ruler
from ..matching.surfaces.vectors import moved
from ..shape import Unit
from .drawing import Drawing, camera
from .inspection import ColourMap

_PIXELS = 480
_AZIMUTHS = -60, 120  # from above, and again with the part turned over
_MARKED = 12  # regions
_MEANINGS = {
    "same": "The two are one shape, within the tolerance.",
    "mirrored": "The source fits only as a mirror image.",
    "scaled": "The source fits at another size.",
    "partial": "The source is a piece of the target.",
    "different": "The two differ by more than the tolerance.",
}

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{ names[0] }} against {{ names[1] }}</title>
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem; print-color-adjust: exact }
h1 { font-size: 1.4rem; overflow-wrap: anywhere } h2 { font-size: 1.05rem; margin: 1.6rem 0 .5rem }
b { color: #fff; background: #5b6470; border-radius: .3em; padding: .15em .55em }
.same { background: #1a7f37 } .different { background: #b42318 }
.views { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)) }
figure { position: relative; margin: 0; break-inside: avoid }
img, svg { display: block; width: 100% }
figure i { position: absolute; translate: 20% -120%; font: 600 12px/18px system-ui; width: 18px;
  text-align: center; color: #fff; background: #222; border-radius: 9px 9px 9px 0 }
svg text { font-size: 13px; fill: currentColor; text-anchor: middle }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .2rem 1.6rem .2rem 0; border-bottom: 1px solid #8884 }
</style>
<h1>{{ names[0] }} against {{ names[1] }}</h1>
<p><b class="{{ body.verdict }}">{{ body.verdict }}</b> {{ meaning }}
<table>
<tr><th>Tolerance<td>{{ ruler.length(body.tolerance) }}
<tr><th>Within it<td>{{ share(signed.within) }}, with {{ share(signed.over) }} over and
{{ share(signed.under) }} under
<tr><th>Deviation<td>{{ ruler.signed(signed.min) }} to {{ ruler.signed(signed.max) }};
mean {{ ruler.signed(signed.mean) }}
<tr><th>Farthest point of the source<td>{{ ruler.length(body.deviations.source.max) }}
<tr><th>Coverage of the target<td>{{ share(body.coverage.target) }}
<tr><th>Similarity<td>{{ "%.2f" % body.similarity }}
{% if body.assumed_units -%}
<tr><th>Unit assumed<td>{{ body.assumed_units }}, for a file that states none
{% endif -%}
</table>
<h2>The source, laid on the target</h2>
<div class="views">
{% for image, marks in views -%}
<figure><img alt="View {{ loop.index }} of the source" src="data:image/png;base64,{{ image }}">
{% for number, x, y in marks %}<i style="left: {{ x }}%; top: {{ y }}%">{{ number }}</i>{% endfor %}
</figure>
{% endfor -%}
</div>
<h2>Histogram and colour scale</h2>
<p>Yellow to red: the source stands proud of the target. Blue: it lies beneath. Green: within the
tolerance. Grey: not scanned. Bar heights are square roots, so that small shares show.
<svg viewBox="-50 0 1000 200" role="img" aria-label="Histogram of the deviations">
{% for x, width, height, colour, label in bars -%}
<g fill="{{ colour }}"><title>{{ label }}</title>
<rect x="{{ x }}" y="{{ 150 - height }}" width="{{ width - 1 }}" height="{{ height }}"/>
<rect x="{{ x }}" y="156" width="{{ width }}" height="16"/></g>
{% endfor -%}
{% for x, label in ticks %}<text x="{{ x }}" y="192">{{ label }}</text>{% endfor %}
</svg>
<table><tr>{% for name in signed.percentiles %}<th>{{ name }}{% endfor %}
<tr>{% for value in signed.percentiles.values() %}<td>{{ ruler.signed(value) }}{% endfor %}</table>
<h2>Regions</h2>
{% if body.regions -%}
<table><tr><th><th>Material<th>Depth<th>Area<th>Centre, in the target
{% for region in body.regions -%}
<tr><td>{{ loop.index }}<td>{{ region.change }}<td>{{ ruler.signed(region.depth) }}
<td>{{ ruler.area(region.area) }}<td>{{ ruler.place(region.centre) }}
{% endfor -%}
</table>
{% else %}<p>None.{% endif %}
</html>
"""


def report(
    colour_map: ColourMap, body: Mapping[str, Any], names: tuple[str, str], units: Unit | None
) -> bytes:
    """`body` is the comparison's answer. Lengths are shown in `units`, if given."""
    import jinja2

    ruler = Ruler.of(colour_map.inspection.comparison.target.units or body["assumed_units"], units)
    edges, shares = (np.array(row) for row in body["signed"]["histogram"].values())
    colours, width = colour_map.colours_of((edges[1:] + edges[:-1]) / 2), 900 / len(shares)
    bars = [
        (
            i * width,
            width,
            round(145 * (share / shares.max()) ** 0.5, 1),
            _css(colour),
            f"{share:.2%}",
        )
        for i, (share, colour) in enumerate(zip(shares, colours, strict=True))
    ]
    page = jinja2.Template(_PAGE, autoescape=True).render(
        body=body,
        signed=body["signed"],
        names=names,
        meaning=body["reason"] or _MEANINGS[body["verdict"]],
        ruler=ruler,
        share="{:.1%}".format,
        views=[*_views(colour_map, np.reshape([r["deepest"] for r in body["regions"]], (-1, 3)))],
        bars=bars,
        ticks=[(150 * i, ruler.signed(edges[-1] * (i - 3) / 3)) for i in range(7)],
    )
    return page.encode(errors="replace")


def _css(colour: np.ndarray) -> str:
    return "#" + colour.tobytes().hex()


def _views(colour_map: ColourMap, places: Doubles) -> Iterator[tuple[str, list[tuple]]]:
    """Each picture, and the numbers and places of the regions that it shows."""
    from PIL import Image

    shape, found = colour_map.shape, colour_map.inspection.comparison
    colours = colour_map.colours
    if shape.faces is not None:
        colours = colour_map.colours_of(colour_map.deviations[shape.faces].mean(axis=1))
    drawing, size, places = Drawing.of(shape, _PIXELS), found.target.size, places[:_MARKED]
    axes = np.linalg.svd(found.target.placement[:3, :3])
    samples = moved(found.source.skin.samples, found.target.placement @ found.fit.pose)
    above = [camera(azimuth, 35) for azimuth in _AZIMUTHS]
    views = np.array([*above, *(view * [1, -1, -1] for view in above)]) @ (axes.U @ axes.Vh).T
    offsets = (samples - places[:, None]) @ views[:, None].mT / size
    in_front = np.hypot(offsets[..., 0], offsets[..., 1]) < 0.015
    buried = (offsets[..., 2] * in_front).max(axis=2)
    # A place that lies inside the part is marked where it is least deep.
    for view, shown in zip(views, buried <= buried.min(axis=0) + 0.03, strict=True):
        spots = (100 * drawing.project(view, places)).round(1).tolist()
        marks = [(i + 1, *spot) for i, spot in enumerate(spots) if shown[i]]
        file = io.BytesIO()
        Image.fromarray(drawing.pixels(view, colours)).save(file, "PNG")
        yield base64.b64encode(file.getvalue()).decode(), marks
