"""Groups of duplicates as JSON, a table, CSV, or one HTML page with pictures."""

import base64
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from ..model.matching.duplicates.grouping import Duplicate, Group, names_in
from ..model.matching.scales import Ruler

_COLUMNS = ("group", "name", "verdict", "representative", "scale", "deviation", "units")
_PICTURES, _PICTURES_IN_GROUP = 3000, 24  # past these, a page only names its shapes
PICTURE_SIZE = 200

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Duplicates in {{ title }}</title>
<style>
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }
body { max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { font-size: 1rem; margin: 1rem 0 .5rem }
section { border-top: 1px solid #8885; content-visibility: auto; contain-intrinsic-size: auto 20em }
section div { display: flex; flex-wrap: wrap; gap: 1rem; margin-bottom: 1rem }
figure { margin: 0; width: {{ size }}px; font-size: .85rem; overflow-wrap: anywhere }
img, small { display: block } small { opacity: .75 }
b { color: #fff; background: #5b6470; border-radius: .3em; padding: .1em .45em; font-weight: 600 }
.same { background: #1a7f37 } .mirrored { background: #8250df } .scaled { background: #b35900 }
</style>
<h1>Duplicates in {{ title }}</h1>
<p>{{ summary }} Each was aligned with its group's representative, the first shown.
<p><b class="same">same</b> fits it once moved and turned.
<b class="mirrored">mirrored</b> fits only as a mirror image, as left does right.
<b class="scaled">scaled</b> fits at another size.
A revision that differs by more than the tolerance is in no group with it.
{% macro card(name, verdict, note) -%}
<figure>
{%- if name in images %}<img alt="" src="data:image/png;base64,{{ images[name] }}">{% endif -%}
<figcaption><b class="{{ verdict }}">{{ verdict }}</b> <small>{{ note }}</small>{{ name }}
</figcaption></figure>
{%- endmacro %}
{% for group in groups %}
<section><h2>Group {{ loop.index }}: {{ group.members | length + 1 }} shapes</h2><div>
{{ card(group.representative, "representative", "\u00a0") }}
{% for member in group.members -%}
{{ card(member.name, member.verdict, describe(member, group)) }}
{% endfor -%}
</div></section>
{% endfor %}
</html>
"""


def summary(groups: Sequence[Group], total: int) -> str:
    verdicts = [member["verdict"] for group in groups for member in group["members"]]
    kinds = ", ".join(f"{verdicts.count(v):,} {v}" for v in ("same", "mirrored", "scaled"))
    return f"Shapes: {total:,}. Groups: {len(groups):,}. Duplicates: {kinds}."


def as_table(groups: Sequence[Group]) -> Iterator[str]:
    """Lines for a terminal. Names are as given, so the caller makes them printable."""
    for number, group in enumerate(groups, 1):
        yield f"{number:<6}{group['representative']}"
        for member in group["members"]:
            yield f"{'':<6}{member['verdict']:<10}{member['name']}  ({_describe(member, group)})"


def as_csv(groups: Sequence[Group]) -> str:
    """A row for each shape, representatives included."""
    rows: list[Sequence[object]] = [_COLUMNS]
    for number, group in enumerate(groups, 1):
        first, units = as_text(group["representative"]), group["units"]
        rows.append([number, first, "representative", first, 1, 0, units])
        for member in group["members"]:
            figures = f"{member['scale']:.6g}", f"{member['deviation']:.3g}"
            rows.append(
                [number, as_text(member["name"]), member["verdict"], first, *figures, units]
            )
    return spreadsheet(rows)


def spreadsheet(rows: Iterable[Sequence[object]]) -> str:
    """CSV that begins with the mark by which Excel knows UTF-8."""
    text = io.StringIO()
    for row in rows:
        splits = any(re.search("[;\t]", str(cell)) for cell in row)
        csv.writer(text, quoting=csv.QUOTE_ALL if splits else csv.QUOTE_MINIMAL).writerow(row)
    return "\ufeff" + text.getvalue()


def as_html(
    groups: Sequence[Group],
    total: int,
    draw: Callable[[Sequence[str]], Mapping[str, bytes]],
    title: str,
) -> str:
    """A page that needs no other file. `total` counts all shapes, grouped or not."""
    import jinja2

    shown = (names_in(group)[:_PICTURES_IN_GROUP] for group in groups)
    drawn = draw([name for names in shown for name in names][:_PICTURES])
    return jinja2.Template(_PAGE, autoescape=True).render(
        groups=groups,
        title=title,
        summary=summary(groups, total),
        images={name: base64.b64encode(png).decode() for name, png in drawn.items()},
        describe=_describe,
        size=PICTURE_SIZE,
    )


def _describe(member: Duplicate, group: Group) -> str:
    ruler = Ruler.of(group["units"], "mm" if group["units"] == "m" else None)
    notes = [f"within {ruler.length(member['deviation'])}"]
    if member["verdict"] == "scaled":
        size = f"{member['scale']:.4g} times the size"
        notes = [size, *["mirrored"] * member["reflected"], *notes]
    return ", ".join(notes)


def as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula.

    Where the decimal mark is a comma, Excel also starts a cell at each semicolon, quoted or not.
    """
    return re.sub(r"""(^|[;\t\r\n])(?=[\s"]*[-=+@])|^(?=[\t\r])""", r"\1'", name)
