"""Files that people send which we do not read: what each is, and what to export instead."""

import re
from typing import NamedTuple

from ..errors import UnknownFormatError

_CAD = "Export it as STEP, or as STL or 3MF."
_MESH = "Export it as GLB, OBJ or STL."
_SCAN = "Export it as E57, LAS or PLY."
_NO_SHAPE = "Send the model that it shows, as STEP, STL or GLB."


class _Kind(NamedTuple):
    name: str
    remedy: str
    suffixes: str
    signature: bytes = rb"(?!)"


_KINDS = [
    _Kind(
        "a photo or picture",
        "Send a point cloud, a mesh, or the camera's raw depth as a 16-bit PNG.",
        "jpg jpeg gif bmp tif tiff webp heic heif avif exr svg",
        rb"\xff\xd8\xff[\xc0-\xfe]|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|....ftyp(?:hei|mif|avif)",
    ),
    _Kind("a video", "Reconstruct a point cloud or mesh from it first.", "mp4 mov avi mkv"),
    _Kind("a PDF", _NO_SHAPE, "pdf", rb"%PDF-\d"),
    _Kind("a spreadsheet", "Save its x, y and z as CSV.", "xlsx xlsm xls ods numbers"),
    _Kind("a SolidWorks file", _CAD, "sldprt sldasm slddrw"),
    _Kind("an Inventor file", _CAD, "ipt iam idw"),
    _Kind("a CATIA file", _CAD, "catpart catproduct cgr 3dxml", rb"V5_CFV2"),
    _Kind("a Creo or NX file", _CAD, "prt asm", rb"#UGC:|SPLMSSTR"),
    _Kind("a Solid Edge file", _CAD, "par psm"),
    _Kind("a Fusion file", _CAD, "f3d f3z"),
    _Kind("a FreeCAD file", _CAD, "fcstd"),
    _Kind("an OpenSCAD program", "Render it, and export it as STL or 3MF.", "scad"),
    _Kind("a Rhino file", _CAD, "3dm", rb"3D Geometry File Format"),
    _Kind("a Parasolid file", _CAD, "x_t x_b", rb"\*\*ABCDEFGHIJKLM"),
    _Kind("an ACIS file", _CAD, "sat sab", rb"ACIS BinaryFile"),
    _Kind("a JT file", _CAD, "jt", rb"Version \d+\.\d+ JT"),
    _Kind("an AutoCAD drawing", _CAD, "dwg dxf", rb"AC10\d\d\0|\s*0\s+SECTION\s"),
    _Kind("a building model", _MESH, "rvt rfa ifc"),
    _Kind("a SketchUp file", "Export it as Collada, GLB or STL.", "skp"),
    _Kind("a Blender file", _MESH, "blend", rb"BLENDER[-_\d]"),
    _Kind("a 3ds Max, Maya or Cinema 4D file", _MESH, "max 3ds ma mb c4d"),
    _Kind("a modelling program's or game's own file", _MESH, "ac amf ase lwo lws md2 nff smd x"),
    _Kind("a list of materials", "Send the OBJ that goes with it.", "mtl"),
    _Kind("an FBX scene", _MESH, "fbx", rb"Kaydara FBX|; FBX \d"),
    _Kind("a USD scene", _MESH, "usd usda usdc usdz", rb"#usda |PXR-USDC"),
    _Kind("a VRML or X3D scene", _MESH, "wrl vrml x3d", rb"#VRML V"),
    _Kind("a VTK data set", "Save its surface as PLY or STL.", "vtk vtp vtu", rb"# vtk DataFile"),
    _Kind("a printer's or mill's program", "Send the model that it was made from.", "gcode bgcode"),
    _Kind("a scanner's own project", _SCAN, "rcp rcs fls zfs ptg lgs lgsx"),
    _Kind("a scene of compressed splats", "Export it as uncompressed PLY.", "splat ksplat spz sog"),
    _Kind("a ROS recording", "Save one cloud of it as PCD.", "bag mcap", rb"#ROSBAG V|\x89MCAP"),
    _Kind("an HDF5 file", "Save one cloud of it as NPY.", "h5 hdf5", rb"\x89HDF\r\n"),
    _Kind(
        "an archive other than ZIP or gzip",
        "Unpack it, and send the shape's own file.",
        "7z rar tar tgz xz bz2 zst",
        rb"7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]",
    ),
    _Kind("a CAD program's own file, or an Office document", _CAD, "", rb"\xd0\xcf\x11\xe0\xa1"),
]
_BY_SUFFIX = {suffix: kind for kind in _KINDS for suffix in kind.suffixes.split()}


def refuse_suffix(suffix: str) -> None:
    if kind := _BY_SUFFIX.get(suffix):
        raise _error(f"A .{suffix} file", kind)


def refuse_content(data: bytes) -> None:
    for kind in _KINDS:
        if re.match(kind.signature, data[:512], re.DOTALL):
            raise _error("The file", kind)


def _error(subject: str, kind: _Kind) -> UnknownFormatError:
    return UnknownFormatError(f"{subject} is {kind.name}, which is not read. {kind.remedy}")
