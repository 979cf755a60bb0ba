"""Small shapes, and a writer for every format and encoding."""

import base64
import gzip
import io
import json
import struct
import tempfile
import zipfile
from pathlib import Path

import numpy as np

CUBE = np.array([[x, y, z] for x in (0, 1) for y in (0, 1) for z in (0, 1)], float)
QUADS = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
TRIANGLES = np.array([t for a, b, c, d in QUADS for t in ([a, b, c], [a, c, d])])
BOX = CUBE * [1.5, 2.25, 4] + [-3, 0.5, 7]


def cloud(count=40, seed=0):
    """Multiples of 1/16, which every format holds exactly."""
    return np.random.default_rng(seed).integers(-800, 800, (count, 3)) / 16


def area(shape):
    a, b, c = shape.points[shape.faces].transpose(1, 0, 2)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def volume(shape):
    return np.linalg.det(shape.points[shape.faces]).sum() / 6


def lines(rows, separator=" ", prefix=""):
    return "".join(prefix + separator.join(map(str, row)) + "\n" for row in rows)


def counted(faces):
    return lines([len(face), *face] for face in faces)


def ply(points, faces=(), encoding="ascii"):
    head = f"ply\nformat {encoding} 1.0\nelement vertex {len(points)}\n"
    head += "".join(f"property double {axis}\n" for axis in "xyz")
    head += f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    if encoding == "ascii":
        return (head + lines(points) + counted(faces)).encode()
    order = ">" if "big" in encoding else "<"
    records = (struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces)
    return head.encode() + np.asarray(points, f"{order}f8").tobytes() + b"".join(records)


def obj(points, faces=()):
    return (lines(points, prefix="v ") + lines((np.add(f, 1) for f in faces), prefix="f ")).encode()


def off(points, faces=()):
    return f"OFF\n{len(points)} {len(faces)} 0\n{lines(points)}{counted(faces)}".encode()


def stl(points, faces, header=b""):
    records = np.zeros(len(faces), [("normal", "<3f4"), ("corners", "<(3,3)f4"), ("spare", "<u2")])
    records["corners"] = points[faces]
    return header.ljust(80) + struct.pack("<I", len(faces)) + records.tobytes()


def text_stl(points, faces):
    facet = "facet normal 0 0 0\n outer loop\n{} endloop\nendfacet\n"
    body = "".join(facet.format(lines(points[face], prefix="  vertex ")) for face in faces)
    return f"solid part\n{body}endsolid part\n".encode()


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def npz(**arrays):
    stream = io.BytesIO()
    np.savez_compressed(stream, **arrays)
    return stream.getvalue()


def pcd(points, encoding="ascii", rows=1, viewpoint="0 0 0 1 0 0 0"):
    import lzf

    head = (
        "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
        f"WIDTH {len(points) // rows}\nHEIGHT {rows}\nVIEWPOINT {viewpoint}\n"
        f"POINTS {len(points)}\nDATA {encoding}\n"
    ).encode()
    if encoding == "ascii":
        return head + lines(points).encode()
    if encoding == "binary":
        return head + points.astype("<f4").tobytes()
    raw = points.astype("<f4").T.tobytes()
    packed = lzf.compress(raw, 2 * len(raw))
    return head + struct.pack("<II", len(packed), len(raw)) + packed


def las(points, compress=False, records=(), version="1.2", scale=1 / 16, **fields):
    import laspy

    header = laspy.LasHeader(version=version, point_format=6 if version == "1.4" else 0)
    header.scales, header.offsets = np.full(3, scale), np.floor(points.min(axis=0))
    header.vlrs.extend(records)
    file, stream = laspy.LasData(header), io.BytesIO()
    file.xyz = points
    for name, values in fields.items():
        file[name] = values
    file.write(stream, do_compress=compress)
    return stream.getvalue()


def e57(*scans):
    """Each scan is its points, or those and the options of `write_scan_raw`."""
    import pye57

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scan.e57")
        with pye57.E57(str(path), mode="w") as file:
            for scan in scans:
                points, fields, options = scan if isinstance(scan, tuple) else (scan, {}, {})
                axes = {f"cartesian{a}": points[:, i].copy() for i, a in enumerate("XYZ")}
                file.write_scan_raw(axes | fields, **options)
        return path.read_bytes()


def geo_keys(*pairs):
    import laspy

    numbers = [1, 1, 0, len(pairs), *(n for key, value in pairs for n in (key, 0, 1, value))]
    return laspy.VLR("LASF_Projection", 34735, record_data=np.array(numbers, "<u2").tobytes())


def ptx(points, pose=None, rows=1):
    """One scan of points in the scanner's frame. `pose` acts on column vectors."""
    pose = (np.eye(4) if pose is None else pose).T
    head = f"{len(points) // rows}\n{rows}\n" + lines([*pose[[3, 0, 1, 2], :3], *pose])
    return (head + lines([*point, 0.5] for point in points)).encode()


def sweep(points, width=4):
    """As KITTI saves it, or with a width of 5 as nuScenes does."""
    count = np.arange(len(points))
    further = [count % 97 / 97] if width == 4 else [count % 256, count % 32]
    return np.column_stack([points, *further]).astype("<f4").tobytes()


def splats(points, opacities):
    """`opacities` are from 0 to 1."""
    names = ["x", "y", "z", "opacity", "scale_0", "rot_0"]
    head = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n"
    head += "".join(f"property float {name}\n" for name in names) + "end_header\n"
    records = np.ones((len(points), 6), "<f4")
    records[:, :3], records[:, 3] = points, np.log(opacities / (1 - opacities))
    return head.encode() + records.tobytes()


def gzipped(data):
    return gzip.compress(data, mtime=0)


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def collada_source(name, values, stride=1):
    values = np.ravel(values)
    return (
        f'<source id="{name}"><float_array id="{name}-array" count="{len(values)}">'
        f'{lines([values])}</float_array><technique_common><accessor source="#{name}-array" '
        f'count="{len(values) // stride}" stride="{stride}"/></technique_common></source>'
    )


def collada(points, faces, nodes='<node><instance_geometry url="#mesh"/></node>', more=""):
    """`faces` may be the XML of a group. Each corner has a normal's index before its vertex's."""
    if not isinstance(faces, str):
        faces = (
            f'<polylist count="{len(faces)}"><input semantic="NORMAL" source="#xyz" offset="0"/>'
            '<input semantic="VERTEX" source="#vertices" offset="1"/>'
            f"<vcount>{lines([map(len, faces)])}</vcount>"
            f"<p>{lines([0, corner] for face in faces for corner in face)}</p></polylist>"
        )
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n'
        '<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">'
        f'{more}<library_geometries><geometry id="mesh"><mesh>{collada_source("xyz", points, 3)}'
        '<vertices id="vertices"><input semantic="POSITION" source="#xyz"/></vertices>'
        f"{faces}</mesh></geometry></library_geometries>"
        f'<library_visual_scenes><visual_scene id="scene">{nodes}</visual_scene>'
        '</library_visual_scenes><scene><instance_visual_scene url="#scene"/></scene></COLLADA>'
    ).encode()


def png(pixels):
    from PIL import Image

    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "png")
    return stream.getvalue()


class Gltf:
    """A document with one mesh on one node, to be changed through `tree`."""

    def __init__(self, points, faces=None):
        self.binary = b""
        self.tree = {"asset": {"version": "2.0"}, "accessors": [], "bufferViews": []}
        self.primitive = {"attributes": {"POSITION": self.accessor(points, "<f4")}, "mode": 0}
        if faces is not None:
            self.primitive |= {"indices": self.accessor(np.ravel(faces), "<u4"), "mode": 4}
        self.tree |= {"meshes": [{"primitives": [self.primitive]}], "nodes": [{"mesh": 0}]}
        self.tree["scenes"] = [{"nodes": [0]}]

    def view(self, data):
        views = self.tree["bufferViews"]
        views.append({"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(data)})
        self.binary += data + bytes(-len(data) % 4)
        return len(views) - 1

    def accessor(self, values, dtype, **more):
        values = np.asarray(values, dtype)
        self.tree["accessors"].append(
            {
                "bufferView": self.view(values.tobytes()),
                "componentType": {"<i2": 5122, "<u4": 5125, "<f4": 5126}[dtype],
                "count": len(values),
                "type": "SCALAR" if values.ndim == 1 else f"VEC{values.shape[1]}",
                **more,
            }
        )
        return len(self.tree["accessors"]) - 1

    def text(self, uri=None):
        uri = (
            uri or "data:application/octet-stream;base64," + base64.b64encode(self.binary).decode()
        )
        buffers = [{"byteLength": len(self.binary), "uri": uri}]
        return json.dumps(self.tree | {"buffers": buffers}).encode()

    def glb(self):
        text = json.dumps(self.tree | {"buffers": [{"byteLength": len(self.binary)}]}).encode()
        text += b" " * (-len(text) % 4)
        body = struct.pack("<I4s", len(text), b"JSON") + text
        body += struct.pack("<I4s", len(self.binary), b"BIN\0") + self.binary
        return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def mesh_object(points, faces, attributes='id="1"'):
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in points)
    triangles = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in faces)
    mesh = f"<mesh><vertices>{vertices}</vertices><triangles>{triangles}</triangles></mesh>"
    return f"<object {attributes}>{mesh}</object>"


def model_xml(objects, items='<item objectid="1"/>', attributes=""):
    return (
        f'<model xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02" {attributes}>'
        f"<resources>{objects}</resources><build>{items}</build></model>"
    )


def package(model, **others):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "_rels/.rels",
            '<Relationships><Relationship Target="/3D/main.model" '
            'Type="http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"/></Relationships>',
        )
        for name, xml in {"main": model, **others}.items():
            archive.writestr(f"3D/{name}.model", xml)
    return stream.getvalue()


def step(points, faces):
    """A solid with flat faces, in millimetres."""
    entities = []

    def add(text):
        entities.append(f"#{len(entities) + 1}={text};\n")
        return f"#{len(entities)}"

    def triple(kind, values):
        return add(f"{kind}('',({','.join(f'{value:.9f}' for value in values)}))")

    def direction(vector):
        return triple("DIRECTION", vector / np.linalg.norm(vector))

    places = [triple("CARTESIAN_POINT", point) for point in points]
    vertices = [add(f"VERTEX_POINT('',{place})") for place in places]
    edges, shell = {}, []
    for face in faces:
        loop = []
        for ends in zip(face, np.roll(face, -1), strict=True):
            a, b = sorted(ends)
            if (a, b) not in edges:
                vector = add(f"VECTOR('',{direction(points[b] - points[a])},1.)")
                line = add(f"LINE('',{places[a]},{vector})")
                edges[a, b] = add(f"EDGE_CURVE('',{vertices[a]},{vertices[b]},{line},.T.)")
            loop.append(add(f"ORIENTED_EDGE('',*,*,{edges[a, b]},.{'FT'[int(a == ends[0])]}.)"))
        u, v = points[face[1]] - points[face[0]], points[face[2]] - points[face[0]]
        axes = f"{places[face[0]]},{direction(np.cross(u, v))},{direction(u)}"
        frame, ring = (
            add(f"AXIS2_PLACEMENT_3D('',{axes})"),
            add(f"EDGE_LOOP('',({','.join(loop)}))"),
        )
        plane, bound = add(f"PLANE('',{frame})"), add(f"FACE_OUTER_BOUND('',{ring},.T.)")
        shell.append(add(f"ADVANCED_FACE('',({bound}),{plane},.T.)"))
    closed = add(f"CLOSED_SHELL('',({','.join(shell)}))")
    solid = add(f"MANIFOLD_SOLID_BREP('',{closed})")
    length = add("(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.))")
    angle = add("(NAMED_UNIT(*)PLANE_ANGLE_UNIT()SI_UNIT($,.RADIAN.))")
    space = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({length},{angle}))"
        "REPRESENTATION_CONTEXT('',''))"
    )
    body = add(f"ADVANCED_BREP_SHAPE_REPRESENTATION('',({solid}),{space})")
    application = add("APPLICATION_CONTEXT('')")
    field = add(f"PRODUCT_CONTEXT('',{application},'mechanical')")
    product = add(f"PRODUCT('part','part','',({field}))")
    version = add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
    stage = add(f"PRODUCT_DEFINITION_CONTEXT('part definition',{application},'design')")
    definition = add(f"PRODUCT_DEFINITION('design','',{version},{stage})")
    shape = add(f"PRODUCT_DEFINITION_SHAPE('','',{definition})")
    add(f"SHAPE_DEFINITION_REPRESENTATION({shape},{body})")
    return (
        "ISO-10303-21;\nHEADER;\nFILE_DESCRIPTION((''),'2;1');\n"
        "FILE_NAME('','',(''),(''),'','','');\nFILE_SCHEMA(('AUTOMOTIVE_DESIGN'));\nENDSEC;\n"
        f"DATA;\n{''.join(entities)}ENDSEC;\nEND-ISO-10303-21;\n"
    ).encode()


# By "format" or "format-encoding".
MESH_WRITERS = {
    "ply-ascii": ply,
    "ply-little": lambda p, f: ply(p, f, "binary_little_endian"),
    "ply-big": lambda p, f: ply(p, f, "binary_big_endian"),
    "obj": obj,
    "off": off,
    "stl-binary": stl,
    "stl-ascii": text_stl,
    "glb": lambda p, f: Gltf(p, f).glb(),
    "gltf": lambda p, f: Gltf(p, f).text(),
    "3mf": lambda p, f: package(model_xml(mesh_object(p, f))),
    "dae": collada,
    "npz": lambda p, f: npz(vertices=p, faces=f),
}
CLOUD_WRITERS = {
    "ply-ascii": ply,
    "ply-little": lambda p: ply(p, (), "binary_little_endian"),
    "obj": obj,
    "off": off,
    "glb": lambda p: Gltf(p).glb(),
    "pcd-ascii": pcd,
    "pcd-binary": lambda p: pcd(p, "binary"),
    "pcd-compressed": lambda p: pcd(p, "binary_compressed"),
    "las": las,
    "laz": lambda p: las(p, True),
    "laz-1.4": lambda p: las(p, True, version="1.4"),
    "ptx": ptx,
    "bin-kitti": sweep,
    "bin-nuscenes": lambda p: sweep(p, 5),
    "npy": npy,
    "npz": lambda p: npz(points=p),
    "xyz": lambda p: lines(p).encode(),
    "pts": lambda p: f"{len(p)}\n{lines(p)}".encode(),
    "csv": lambda p: f"x,y,z\n{lines(p, ',')}".encode(),
    "tsv": lambda p: ("x\ty\tz\n" + lines(p, "\t")).encode(),
    "asc": lambda p: f"//X;Y;Z\n{lines(p, ';')}".replace(".", ",").encode(),
}


def format_of(writer):
    return writer.partition("-")[0]


def every_file():
    """By name, the format and the bytes of a small file from each writer."""
    files = {
        f"mesh-{n}": (format_of(n), write(BOX, TRIANGLES)) for n, write in MESH_WRITERS.items()
    }
    files |= {f"cloud-{n}": (format_of(n), write(cloud())) for n, write in CLOUD_WRITERS.items()}
    mixed = [*QUADS[1:], [0, 1, 3], [0, 3, 2]]
    return files | {"mesh-ply-mixed": ("ply", ply(BOX, mixed, "binary_big_endian"))}
