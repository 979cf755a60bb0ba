"""The units of a LAS file's axes, from its WKT, its GeoTIFF keys or an EPSG code."""

import re
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

from ..shape import METRES, Unit
from .units import unit_of

_MODEL_TYPE, _GEODETIC_SYSTEM, _GEODETIC_UNIT = 1024, 2048, 2052
_PROJECTED_SYSTEM, _UNIT, _UNIT_SIZE = 3072, 3076, 3077
_HEIGHT_SYSTEM, _HEIGHT_UNIT = 4096, 4099
_GEOGRAPHIC, _GEOCENTRIC = 2, 3  # model types
_DOUBLES = 34736  # the record that holds the keys' real values
_COMMON_UNITS = {9001: METRES["m"], 9002: METRES["ft"], 9003: METRES["us-ft"]}
_WKT_UNIT = re.compile(r'\b(?:LENGTH)?UNIT\["([^"]*)",\s*(\d+\.?\d*)')


class Axes(NamedTuple):
    degrees: bool = False  # x and y are longitude and latitude
    across: float | None = None  # the metres in a unit of x and y
    up: float | None = None

    @property
    def unit(self) -> Unit | None:
        return unit_of(self.across) if self.across else None

    @property
    def height_scale(self) -> float:
        scale = self.up / self.across if self.up and self.across else 1.0
        return scale if abs(scale - 1) > 1e-4 else 1.0


def axes_of(records: list[Any]) -> Axes:
    """WKT outranks the keys, and a stated unit outranks that of a system's code."""
    for record in records:
        axes = _from_wkt(getattr(record, "string", "").upper())
        if axes.degrees or axes.across:
            return axes
    return _from_keys(records)


def _from_wkt(wkt: str) -> Axes:
    if re.search(r"\bPROJ(?:CS|CRS)\b|\b(?:GEOCCS|LOCAL_CS)\b|\bCS\[CARTESIAN", wkt):
        flat, *rest = re.split(r"\bVERT(?:_?CS|CRS)\b", wkt, maxsplit=1)
        return Axes(False, _wkt_unit(flat), _wkt_unit("".join(rest)))
    if code := re.fullmatch(r"\s*EPSG:(\d{1,6})(?:\+(\d{1,6}))?\s*", wkt):
        return _system(int(code[1]), int(code[2] or 0))
    return Axes(bool(re.search(r"\bGEOG(?:CS|CRS)\b", wkt)))


def _wkt_unit(wkt: str) -> float | None:
    """The last unit in a system's description is that of its axes."""
    for name, metres in _WKT_UNIT.findall(wkt)[-1:]:
        if "SURVEY" in name:  # some writers give it a factor of 1
            return METRES["us-ft"]
        return None if "DEGREE" in name else float(metres)
    return None


def _from_keys(records: list[Any]) -> Axes:
    entries = [key for record in records for key in getattr(record, "geo_keys", [])]
    keys = {key.id: key.value_offset for key in entries if not key.tiff_tag_location}
    model = keys.get(_MODEL_TYPE)
    if model == _GEOGRAPHIC:
        return Axes(True)
    projected = model != _GEOCENTRIC and (model or _PROJECTED_SYSTEM in keys)
    across = _unit(keys.get(_UNIT if projected or _UNIT in keys else _GEODETIC_UNIT, 0))
    doubles = [each.value for record in records for each in getattr(record, "doubles", [])]
    for key in entries:
        if (key.id, key.tiff_tag_location) == (_UNIT_SIZE, _DOUBLES) and not across:
            across = next((size for size in doubles[key.value_offset :][:1] if size > 0), None)
    up = _unit(keys.get(_HEIGHT_UNIT, 0))
    flat = 0 if across else keys.get(_PROJECTED_SYSTEM if projected else _GEODETIC_SYSTEM, 0)
    system = _system(flat, 0 if up else keys.get(_HEIGHT_SYSTEM, 0))
    return Axes(system.degrees, across or system.across, up or system.up)


def _is_code(code: int) -> bool:
    return code not in (0, 32767)  # undefined, and defined by the user


def _unit(code: int) -> float | None:
    return _COMMON_UNITS.get(code) or (_linear_units().get(code) if _is_code(code) else None)


@cache
def _linear_units() -> dict[int, float]:
    from pyproj.database import get_units_map

    return {int(unit.code): unit.conv_factor for unit in get_units_map("EPSG", "linear").values()}


@lru_cache(maxsize=256)
def _system(*codes: int) -> Axes:
    """From the EPSG's data set, which pyproj carries. A code that it lacks says nothing."""
    axes = Axes()
    for code in filter(_is_code, codes):
        from pyproj import CRS
        from pyproj.exceptions import CRSError

        with suppress(CRSError):
            system = CRS.from_epsg(code)
            for axis in system.axis_info:
                if axis.direction == "up":
                    axes = axes._replace(up=axis.unit_conversion_factor)
                elif code == codes[0] and system.is_geographic:
                    return Axes(True)
                elif code == codes[0] and axis.direction != "down":
                    axes = axes._replace(across=axis.unit_conversion_factor)
    return axes
