"""Triangles to pixels. Points are given as column, row and nearness, in samples."""

import math

import numpy as np
from numpy.typing import NDArray

from ..geometry.kernel import Doubles, Floats, Indices, kernel

Colours = NDArray[np.uint8]

FINE = 2  # samples along each side of a pixel
_TAPS = 4  # to each side, when smoothing


@kernel
def draw_faces(
    points: Doubles, faces: Indices, by_corner: bool, side: int
) -> tuple[Floats, Floats, Indices]:
    """Each sample's nearness, light and owner: its face, or that face's nearest corner, or -1."""
    depths = np.full((side, side), -np.inf, np.float32)
    lights, owners = np.zeros((side, side), np.float32), np.full((side, side), -1, np.int32)
    last = side - 1.0
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        x, y, z = points[a, 0], points[a, 1], points[a, 2]
        ux, uy, uz = points[b, 0] - x, points[b, 1] - y, points[b, 2] - z
        vx, vy, vz = points[c, 0] - x, points[c, 1] - y, points[c, 2] - z
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        if nz == 0:
            continue
        length = math.copysign(math.sqrt(nx * nx + ny * ny + nz * nz), nz)  # either side is lit
        lamp = (-0.35 * nx - 0.62 * ny + 0.7 * nz) / length
        light = 0.35 + 0.5 * max(lamp, -0.15) + 0.2 * nz / length
        top, bottom = max(y + min(0.0, uy, vy), 0.0), min(y + max(0.0, uy, vy), last)
        for row in range(math.ceil(min(top, side)), math.floor(max(bottom, -1.0)) + 1):
            dy, left, right = row - y, last + 1, -1.0
            for x0, y0, x1, y1 in ((0.0, 0.0, ux, uy), (0.0, 0.0, vx, vy), (ux, uy, vx, vy)):
                if y0 != y1 and min(y0, y1) <= dy <= max(y0, y1):
                    crossing = x + x0 + (x1 - x0) * (dy - y0) / (y1 - y0)
                    left, right = min(left, crossing), max(right, crossing)
            for column in range(math.ceil(max(left - 1e-6, 0.0)), math.floor(min(right, last)) + 1):
                dx = column - x
                depth = z - (nx * dx + ny * dy) / nz
                if depth > depths[row, column]:
                    owner = f
                    if by_corner:
                        u, v = (dx * vy - dy * vx) / nz, (ux * dy - uy * dx) / nz
                        owner = a if 1 - u - v > max(u, v) else b if u > v else c
                    depths[row, column], lights[row, column] = depth, light
                    owners[row, column] = owner
    return depths, lights, owners


@kernel
def smoothed(lights: Floats, depths: Floats, step: int, reach: float) -> Floats:
    """Blurred down and across, but not over a step in depth of more than `reach`."""
    side = len(lights)
    for down, across in ((step, 0), (0, step)):
        blurred = np.zeros_like(lights)
        for row in range(side):
            for column in range(side):
                depth, total, weights = depths[row, column], 0.0, 0.0
                if depth == -np.inf:
                    continue
                for tap in range(-_TAPS, _TAPS + 1):
                    y, x = row + tap * down, column + tap * across
                    if 0 <= y < side and 0 <= x < side and abs(depths[y, x] - depth) <= reach:
                        weight = _TAPS + 1 - abs(tap)
                        total, weights = total + weight * lights[y, x], weights + weight
                blurred[row, column] = total / weights
        lights = blurred
    return lights


@kernel
def shade(
    depths: Floats, lights: Floats, owners: Indices, palette: Colours, roughness: float
) -> Colours:
    """RGBA pixels. A hollow deeper than `roughness`, or what lies behind an edge, is darkened."""
    side = len(depths)
    last, near = side - 1, max(side // 110, 1)
    pixels = np.zeros((side // FINE, side // FINE, 4), np.uint8)
    for row in range(len(pixels)):
        for column in range(len(pixels)):
            red = green = blue = covered = 0.0
            for sample in range(FINE * FINE):
                y, x = row * FINE + sample // FINE, column * FINE + sample % FINE
                if owners[y, x] < 0:
                    continue
                shadow = 0.0
                for down, across in ((near, 0), (0, near), (3 * near, 0), (0, 3 * near)):
                    around = depths[min(y + down, last), min(x + across, last)]
                    around += depths[max(y - down, 0), max(x - across, 0)]
                    hollow = max(around - 2 * depths[y, x] - roughness, 0.0)
                    shadow += hollow / (hollow + 4 * (down + across))
                light = lights[y, x] * (1 - 0.15 * shadow)
                index = min(owners[y, x], len(palette) - 1)
                red, green = red + light * palette[index, 0], green + light * palette[index, 1]
                blue, covered = blue + light * palette[index, 2], covered + 1
            if covered:
                for channel, total in enumerate((red, green, blue)):
                    pixels[row, column, channel] = min(total / covered, 255.0)
                pixels[row, column, 3] = 255 * covered / (FINE * FINE)
    return pixels
