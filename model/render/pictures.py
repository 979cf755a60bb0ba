"""A shaded picture of a mesh or cloud, from a corner that the shape's own axes choose."""

import io
import math

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..geometry.kernel import Doubles, Indices, kernel
from ..geometry.surface import triangle_areas
from ..shape import Shape

Colours = NDArray[np.uint8]

_FINE = 2  # samples along each side of a pixel
_MAX_SIZE = 2048
_PLAIN = np.array([[122, 162, 212]], np.uint8)
_AXES_FROM = 20_000  # points or faces
# Rows: right, up and toward the eye, in a frame whose x is the longest axis and z the shortest.
_VIEW = np.array([[0.819, 0.574, 0.0], [-0.369, 0.527, 0.766], [0.439, -0.628, 0.643]])


def picture(shape: Shape, colours: Colours | None = None, size: int = 256) -> bytes:
    """A square PNG with a clear background. `colours` has a row for each face, or cloud point."""
    from PIL import Image

    count = len(shape.points if shape.faces is None else shape.faces)
    if not count:
        raise InputError("The shape has no finite points. Check that the export was not empty.")
    if not 8 <= size <= _MAX_SIZE:
        raise InputError(f"A picture's size must be from 8 to {_MAX_SIZE}, not {size}.")
    if colours is not None and np.shape(colours) != (count, 3):
        raise InputError(f"colours must be a ({count}, 3) array, not {np.shape(colours)}.")
    side = size * _FINE
    points = _on_screen(shape, side)
    depths, owners = np.full((side, side), -np.inf), np.full((side, side), -1, np.int32)
    if shape.faces is None:
        radius = min(max(side / count**0.5, 0.8), side / 50)
        _draw_points(points, radius, depths, owners)
        lights = np.full(count, 0.95)
    else:
        radius, lights = 0.0, np.empty(count)
        _draw_faces(points, shape.faces, depths, owners, lights)
    palette = _PLAIN if colours is None else np.require(colours, np.uint8, ["C", "W"])
    pixels = np.zeros((size, size, 4), np.uint8)
    _shade(depths, owners, lights, palette, radius, pixels)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    for faces in ([[0, 1, 2]], []):
        picture(Shape.mesh(np.eye(3), faces, "npy"), size=8)


def _on_screen(shape: Shape, side: int) -> Doubles:
    """Each point's column, row and nearness, in samples."""
    points, faces = shape.points, shape.faces
    origin = points[0 if faces is None else faces[0, 0]]
    points = (points - origin) * [1, 1, shape.height_scale]
    if faces is None:
        nodes = points[:: len(points) // _AXES_FROM + 1]
        weights, shown = np.ones(len(nodes)), points
    else:
        some = np.ascontiguousarray(faces[:: len(faces) // _AXES_FROM + 1])
        # The midpoints of its sides have a triangle's own second moments.
        nodes = (points.take(some.ravel(), 0) + points.take(some[:, [1, 2, 0]].ravel(), 0)) / 2
        weights = np.repeat(triangle_areas(points, some), 3) + 1e-300
        used = np.zeros(len(points), bool)
        used[faces] = True
        shown = points.compress(used, axis=0)
    axes = _axes(nodes, weights / weights.sum())
    # Left-handed axes would mirror the shape, so the picture is mirrored back.
    view = _VIEW @ axes.T * [[np.linalg.det(axes)], [-1], [1]]
    seen = view @ shown.T
    low, high = seen.min(axis=1), seen.max(axis=1)
    zoom = 0.92 * side / ((high - low)[:2].max() or 1.0)
    return (points @ view.T - (low + high) / 2) * zoom + side / 2


def _axes(nodes: Doubles, weights: Doubles) -> Doubles:
    """Principal axes, as columns, each pointing along the shape's longer tail."""
    nodes = nodes - weights @ nodes
    nodes /= np.abs(nodes).max() or 1.0
    axes = np.linalg.eigh((nodes.T * weights) @ nodes).eigenvectors[:, ::-1]
    along = nodes @ axes
    cubes = along * along * along
    skews = weights @ cubes / (weights @ np.abs(cubes) + 1e-12)
    axes = axes * np.where(skews < 0, -1, 1)
    if np.abs(skews).min() < 0.02:  # a symmetric shape is always seen from the same side
        axes[:, np.abs(skews).argmin()] *= np.sign(np.linalg.det(axes))
    return axes


@kernel
def _draw_faces(
    points: Doubles, faces: Indices, depths: Doubles, owners: Indices, lights: Doubles
) -> None:
    last = len(depths) - 1.0
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        x, y, z = points[a, 0], points[a, 1], points[a, 2]
        ux, uy, uz = points[b, 0] - x, points[b, 1] - y, points[b, 2] - z
        vx, vy, vz = points[c, 0] - x, points[c, 1] - y, points[c, 2] - z
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        if nz == 0:
            continue
        facing = (-0.35 * nx - 0.62 * ny + 0.7 * nz) / math.sqrt(nx * nx + ny * ny + nz * nz)
        lights[f] = 0.5 + 0.62 * max(facing if nz > 0 else -facing, -0.15)
        top, bottom = max(y + min(0.0, uy, vy), 0.0), min(y + max(0.0, uy, vy), last)
        for row in range(math.ceil(top), int(bottom) + 1):
            dy, left, right = row - y, math.inf, -math.inf
            for x0, y0, x1, y1 in ((0.0, 0.0, ux, uy), (0.0, 0.0, vx, vy), (ux, uy, vx, vy)):
                if y0 != y1 and min(y0, y1) <= dy <= max(y0, y1):
                    crossing = x + x0 + (x1 - x0) * (dy - y0) / (y1 - y0)
                    left, right = min(left, crossing), max(right, crossing)
            if left <= right:
                for column in range(math.ceil(max(left - 1e-6, 0.0)), int(min(right, last)) + 1):
                    depth = z - (nx * (column - x) + ny * dy) / nz
                    if depth > depths[row, column]:
                        depths[row, column], owners[row, column] = depth, f


@kernel
def _draw_points(points: Doubles, radius: float, depths: Doubles, owners: Indices) -> None:
    last = len(depths) - 1.0
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for row in range(int(max(y - radius, 0.0)), int(min(y + radius, last)) + 1):
            for column in range(int(max(x - radius, 0.0)), int(min(x + radius, last)) + 1):
                inside = radius * radius - (column - x) ** 2 - (row - y) ** 2
                if inside >= 0 and z + math.sqrt(inside) > depths[row, column]:
                    depths[row, column], owners[row, column] = z + math.sqrt(inside), i


@kernel
def _shade(
    depths: Doubles,
    owners: Indices,
    lights: Doubles,
    palette: Colours,
    radius: float,
    pixels: Colours,
) -> None:
    """Average the samples of each pixel. What lies just behind something nearer is darkened."""
    side = len(depths)
    reach = max(side // 170, int(radius), 1)
    for row in range(len(pixels)):
        for column in range(len(pixels)):
            red = green = blue = covered = 0.0
            for sample in range(_FINE * _FINE):
                y, x = row * _FINE + sample // _FINE, column * _FINE + sample % _FINE
                owner, depth = owners[y, x], depths[y, x]
                if owner < 0:
                    continue
                up, down = depths[max(y - reach, 0), x], depths[min(y + reach, side - 1), x]
                left, right = depths[y, max(x - reach, 0)], depths[y, min(x + reach, side - 1)]
                hollow = max(up + down - 2 * depth, 0.0) + max(left + right - 2 * depth, 0.0)
                light = lights[owner] * (1 - 0.45 * hollow / (hollow + 4.0 * reach))
                light *= 0.95 + (0.5 if radius else 0.2) * (depth / side - 0.5)
                index = min(owner, len(palette) - 1)
                red, green = red + light * palette[index, 0], green + light * palette[index, 1]
                blue, covered = blue + light * palette[index, 2], covered + 1
            if covered:
                for channel, total in enumerate((red, green, blue)):
                    pixels[row, column, channel] = min(max(total / covered, 0.0), 255.0)
                pixels[row, column, 3] = 255 * covered / (_FINE * _FINE)
