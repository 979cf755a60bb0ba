"""STEP, tessellated by OpenCASCADE. Needs the extra `step`."""

import os
import re
import sys
from tempfile import TemporaryFile
from threading import Lock

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from . import gltf
from .encoding import utf8
from .faults import damaged, missing_extra

# OpenCASCADE opens the files that these entities name. The short forms are the standard's.
_EXTERNAL = re.compile(
    rb"(?:DOCUMENT_FILE|DCMFL|PRODUCT_DEFINITION_WITH_ASSOCIATED_DOCUMENTS|PDWAD)(?:\(|/\*)"
)
_OUTPUT = Lock()


def read(data: bytes, format: str, limits: Limits) -> Shape:
    data = utf8(data)
    text = data.translate(None, b" \t\r\n\0").upper()
    if b"ISO-10303-21;" not in text[: 1 << 16]:
        raise InputError("The file lacks a STEP header. Export it again as uncompressed STEP.")
    if b"END-ISO-10303-21" not in text:
        raise InputError("The STEP lacks its closing line. It is cut off: copy or export it again.")
    if _EXTERNAL.search(text):
        raise InputError(
            "The STEP refers to external files, and only the file sent is read. Export the "
            "assembly as one file."
        )
    glb, complaints = _tessellate(data, merge_faces=True)
    if not glb:
        raise InputError(
            "The STEP holds no solid or surface that can be read. Export it again, with its bodies."
        )
    if b"ERR" in complaints:  # many are harmless, so see whether a face was lost
        stated = text.count(b"=ADVANCED_FACE(")
        found = gltf.count_primitives(_tessellate(data, merge_faces=False)[0])
        if found < stated:
            raise damaged(f"Only {found:,} of the STEP's {stated:,} faces can be read")
    return gltf.read(glb, format, limits)


def _tessellate(data: bytes, *, merge_faces: bool) -> tuple[bytes, bytes]:
    """A GLB in metres, and what OpenCASCADE would have printed.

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
                tol_linear=0.01,
                tol_angular=0.2,
                tol_relative=True,
                merge_primitives=merge_faces,
            )
        finally:
            for stream, copy in saved.items():
                os.dup2(copy, stream)
                os.close(copy)
        log.seek(0)
        return glb, log.read(1 << 16)
