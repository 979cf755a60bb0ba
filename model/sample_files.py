"""The generated files to try, by name."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from . import sample_parts as parts
from .render.painting import as_ply
from .samples import SAMPLES, binary_stl, sample_mesh
from .scenes.sample import sample_scan
from .shape import Shape, Unit


class SampleFile(NamedTuple):
    file: str
    units: Unit
    about: str
    data: Callable[[], bytes]


def _stl(build: Callable[[], Shape]) -> Callable[[], bytes]:
    return lambda: binary_stl(build())


_FILES = [
    *(
        (f"{name}.stl", "m", "An everyday object", _stl(partial(sample_mesh, name, fine=True)))
        for name in SAMPLES
    ),
    ("bracket.stl", "mm", "A machined part", _stl(parts.bracket)),
    ("bracket-revised.stl", "mm", "With a taller boss and a pocket", _stl(parts.revised_bracket)),
    ("bracket-mirrored.stl", "mm", "Its mirror image", _stl(parts.mirrored_bracket)),
    ("bracket-scan.ply", "mm", "With a bump and a dent", lambda: as_ply(parts.scanned_bracket())),
    ("bolt.stl", "mm", "A bolt of the assembly", _stl(parts.bolt)),
    ("assembly.glb", "m", "Two brackets, bolted to a plate", parts.assembly_glb),
    ("room.ply", "m", "A depth camera's view of furniture", lambda: as_ply(sample_scan())),
]

SAMPLE_FILES = {
    file.partition(".")[0]: SampleFile(file, units, about, cache(data))  # type: ignore[arg-type]
    for file, units, about, data in _FILES
}
