"""STEP and IGES, tessellated by OpenCASCADE. Needs the extra `step`."""

import os
import re
import sys
from dataclasses import replace
from itertools import accumulate
from tempfile import TemporaryFile
from threading import Lock
from typing import Literal

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from . import gltf
from .encoding import utf8
from .faults import damaged, missing_extra
from .iges import surface_runs
from .scene import named_runs

_STRING = rb"'[^']*+'"
# OpenCASCADE opens the files that these entities name. The short forms are the standard's.
_FILE, _WITH_FILES = rb"DOCUMENT_FILE|DCMFL", rb"PRODUCT_DEFINITION_WITH_ASSOCIATED_DOCUMENTS|PDWAD"
_EXTERNAL = re.compile(rb"(?:%b|%b)(?:\(|/\*)" % (_FILE, _WITH_FILES))
_FILE_ENTITY = re.compile(rb"(?:%b)\s*\(" % _FILE, re.IGNORECASE)
_WITH_FILES_ENTITY = re.compile(
    rb"(?:%b)\s*(\((?:%b|[^'();])*),\s*\([#\d,\s]*\)" % (_WITH_FILES, _STRING), re.IGNORECASE
)
_DOCUMENT = re.compile(
    rb"(?:DOCUMENT|%b|IDENTIFICATION_ASSIGNMENT|EXTERNAL_SOURCE)\((?:%b|[^';])*+" % (_FILE, _STRING)
)
_STEP_NAME = re.compile(rb"\.(?:STE?P[XZ]?|P21)'")
_MODEL_NAME = re.compile(
    rb"\.(?:CATP\w+|CGR|SLD(?:PRT|ASM)|(?:PRT|ASM)(?:\.\d+)?|IPT|IAM|PAR|PSM|JT|X_[TB]|SAT|IGE?S|STL)'"
)
_IGES_END = re.compile(rb"S[ \d]{7}G[ \d]{7}D[ \d]{7}P[ \d]{7} {40}T")
_IGES_EXTERNAL = re.compile(rb" {5}416[-+ \d]{64}D[ \d]{7}")
_OUTPUT = Lock()


def read(data: bytes, format: str, limits: Limits) -> Shape:
    return (_read_iges if format in ("iges", "igs") else _read_step)(utf8(data), format, limits)


def _read_step(data: bytes, format: str, limits: Limits) -> Shape:
    text = _condensed(data)
    if b"ISO-10303-21;" not in text[: 1 << 16]:
        raise InputError("The file lacks a STEP header. Export it again as uncompressed STEP.")
    if b"END-ISO-10303-21" not in text:
        raise InputError("The STEP lacks its closing line. It is cut off: copy or export it again.")
    if _EXTERNAL.search(text):
        data = _without_documents(data, text)
    glb, complaints = _tessellate(data, "step", merge_faces=True)
    if b"ERR" in complaints:  # many are harmless, so see whether a face was lost
        stated = text.count(b"=ADVANCED_FACE(")
        found = len(gltf.triangle_counts(_tessellate(data, "step", merge_faces=False)[0]))
        if found < stated:
            raise damaged(f"Only {found:,} of the STEP's {stated:,} faces can be read")
    return gltf.read(glb, format, limits)


def _read_iges(data: bytes, format: str, limits: Limits) -> Shape:
    if not _IGES_END.search(data[-4096:]):
        raise InputError(
            "The IGES lacks its closing line. It is cut off, or in the binary or compressed form: "
            "export it again as plain IGES, or as STEP."
        )
    if _IGES_EXTERNAL.search(data):
        raise _refers_outside("IGES")
    glb, _ = _tessellate(data, "iges", merge_faces=False)
    shape = gltf.read(glb, format, limits, scale=0.001)  # only STEP comes in metres
    if not shape.components:  # a drawing, or a wire frame
        raise _no_bodies("IGES")
    return replace(shape, components=named_runs(shape, _iges_names(data, glb), limits))


def _iges_names(data: bytes, glb: bytes) -> dict[int, str]:
    """By their first triangle. Empty, unless each surface of the file has become one primitive."""
    try:
        runs = surface_runs(data)
    except ValueError, LookupError, RecursionError:
        return {}
    starts = list(accumulate(gltf.triangle_counts(glb), initial=0))
    *firsts, total = accumulate((count for _, count in runs), initial=0)
    if total != len(starts) - 1:
        return {}
    return {starts[first]: name for first, (name, _) in zip(firsts, runs, strict=True)}


def _condensed(data: bytes) -> bytes:
    return data.translate(None, b" \t\r\n\0").upper()


def _without_documents(data: bytes, text: bytes) -> bytes:
    """The STEP with no file for OpenCASCADE to open, if it names only drawings and the like."""
    names = b"".join(_DOCUMENT.findall(text))
    is_assembly = b"NEXT_ASSEMBLY_USAGE_OCCURRENCE(" in text or b"=NAUO(" in text
    lacks_parts = is_assembly and (b"'EXTERNALDEFINITION'" in text or _MODEL_NAME.search(names))
    data = _WITH_FILES_ENTITY.sub(rb"PRODUCT_DEFINITION\1", _FILE_ENTITY.sub(b"DOCUMENT(", data))
    if lacks_parts or _STEP_NAME.search(names) or _EXTERNAL.search(_condensed(data)):
        raise _refers_outside("STEP")
    return data


def _refers_outside(format: str) -> InputError:
    return InputError(
        f"The {format} refers to external files for its shapes, and only the file sent is read. "
        "Export the assembly as one file."
    )


def _no_bodies(format: str) -> InputError:
    return InputError(
        f"The {format} holds no solid or surface that can be read. Export it with its bodies."
    )


def _tessellate(
    data: bytes, kind: Literal["step", "iges"], *, merge_faces: bool
) -> tuple[bytes, bytes]:
    """A GLB, and what OpenCASCADE would have printed.

    It cannot be told to be quiet, so the whole process's output is caught while it runs.
    """
    try:
        import cascadio
    except ImportError as error:
        raise missing_extra("step") from error
    with _OUTPUT, TemporaryFile() as log:
        sys.stdout.flush()
        saved = {stream: os.dup(stream) for stream in (1, 2)}
        try:
            for stream in saved:
                os.dup2(log.fileno(), stream)
            # Relative tolerances give a part the same triangles at any size.
            glb = cascadio.load(
                data,
                file_type=kind,
                tol_linear=0.01,
                tol_angular=0.2,
                tol_relative=True,
                merge_primitives=merge_faces,
            )
        finally:
            for stream, copy in saved.items():
                os.dup2(copy, stream)
                os.close(copy)
        if not glb:
            raise _no_bodies(kind.upper())
        log.seek(0)
        return glb, log.read(1 << 16)
