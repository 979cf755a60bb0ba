"""Telling a file's format from its first bytes."""

import re
from io import BytesIO
from zipfile import ZipFile

from . import sweeps
from .encoding import utf8

GZIP, ZIP = b"\x1f\x8b\x08", b"PK\x03\x04"
_MAGIC = {GZIP: "gz", b"glTF": "glb", b"\x93NUMPY": "npy", b"ASTM-E57": "e57", b"\x89PNG": "png"}
_COMMENTS = rb"(?:\s|#[^\r\n]*+)*+"
_TEXT = re.compile(
    rb"\s*+(?:(?P<ply>ply\s+(?:format|comment))"
    rb"|(?P<step>(?:/\*.*?\*/\s*)?ISO-10303-21)"
    rb"|(?P<stl>solid[^\r\n]*+\s+facet)"
    rb"|" + _COMMENTS + rb"(?:(?P<off>(?:ST)?[CN]{0,2}4?OFF(?=[\s\d#])(?![ \t]*[a-z]{7}))"
    rb"|(?P<pcd>(?:VERSION[^\r\n]*+" + _COMMENTS + rb")?(?:FIELDS|COLUMNS)\s[^\r\n]*+\s+SIZE)"
    rb"|(?P<obj>(?:(?:mtllib|usemtl|[ogs]|v[nt])\b[^\r\n]*+" + _COMMENTS + rb")*+v[ \t]+[-+.\d])))",
    re.IGNORECASE | re.DOTALL,
)
# Records are 80 columns wide, and the first is number 1 of the start or the global section.
_IGES = re.compile(rb"[^\r\n]{72}[SG][ 0]{6}1\s*[^\r\n]{0,72}[SGD][ 0]{6}[12]")
_PTX = re.compile(  # lines of one, three and four numbers
    rb"\s*+(?:\d++ *+[\r\n]\s*+){2}(?:(?:N[ \t]++){2}N *+[\r\n]\s*+){4}(?:N[ \t]++){3}N".replace(
        b"N", rb"[-+.,\deE]++"
    )
)
_OBJ_VERTICES = re.compile(rb"\nv[ \t]++[-+.\d].*+\nv[ \t]++[-+.\d].*+\nv[ \t]")
_NOT_TABLE = re.compile(rb"\s*(?:[<{\[$]|# vtk|#VRML|#usda|%PDF|; FBX)")
_NUMBERS = re.compile(rb'\d"?[ \t,;|][" \t,;|]*+[-+.\d][^\r\n]{0,80}?[ \t,;|]"?[-+.\d]')


def sniff(data: bytes, *, tables: bool = True) -> str | None:
    """The format that the content shows. Text with rows of numbers is `xyz`, if `tables`."""
    for magic, format in _MAGIC.items():
        if data.startswith(magic):
            return format
    if data.startswith(b"LASF"):
        return "laz" if data[104:105] >= b"\x80" else "las"
    if data.startswith(ZIP):
        return _zip_format(data)
    head = utf8(data[: 1 << 14])
    if _IGES.match(head):
        return "iges"
    if match := _TEXT.match(head):
        return match.lastgroup
    if b"\0" in head:
        from .stl import looks_binary  # late, since its module loads Numba

        if looks_binary(data):
            return "stl"
        return "bin" if sweeps.certain_width(data) else None
    if _PTX.match(head):
        return "ptx"
    if head.lstrip().startswith(b"<") and b"<COLLADA" in head:
        return "dae"
    if _OBJ_VERTICES.search(head):
        return "obj"
    if head.lstrip().startswith(b"{") and b'"asset"' in data:
        return "gltf"
    return "xyz" if tables and not _NOT_TABLE.match(head) and _NUMBERS.search(head) else None


def _zip_format(data: bytes) -> str:
    try:
        names = ZipFile(BytesIO(data)).namelist()
    except Exception:  # whoever opens it says what is wrong
        return "zip"
    if any(name.lower().endswith(".model") for name in names):
        return "3mf"
    arrays = [name for name in names if not name.endswith("/")]
    return "npz" if arrays and all(name.endswith(".npy") for name in arrays) else "zip"


def is_depth_image(head: bytes) -> bool:
    """Whether a PNG's header says 16 bits of grey."""
    return head.startswith(b"\x89PNG") and head[24:26] == b"\x10\0"
