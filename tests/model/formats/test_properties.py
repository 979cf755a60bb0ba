"""Seeded property tests."""

import numpy as np
import pytest
import writers
from fuzz import check
from hypothesis import given, settings
from hypothesis import strategies as st

from anypose.model.formats import read

FILES = writers.every_file()
TOKENS = [b"", b"-", b"0", b"9" * 12, b"\n", b" ", b",", b'"', b"#", b"nan", b"\xff" * 4, bytes(4)]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_gives_a_shape_or_an_input_error(name):
    format, clean = FILES[name]
    random = np.random.default_rng(0)
    results = []
    for _ in range(120):
        data = bytearray(clean)
        for at in random.integers(len(data), size=random.integers(1, 4)):
            new = TOKENS[random.integers(len(TOKENS))] if random.random() < 0.6 else random.bytes(1)
            data[at : at + (len(new) if random.random() < 0.7 else random.integers(4))] = new
        results.append(check(bytes(data), format))
    assert not all(results)


@seeded
@given(
    st.lists(
        st.floats(1e-250, 1e250) | st.floats(-1e7, -1e-7) | st.just(0.0), min_size=3, max_size=3
    ),
    st.sampled_from(["{!r}", "{:.18e}", "{:.25g}", "{:.6f}", "{:+.3E}"]),
)
def test_numbers_are_read_as_python_reads_them(point, spelling):
    words = [spelling.format(value) for value in point]
    assert read(f"v {' '.join(words)}\n".encode()).points[0].tolist() == list(map(float, words))


@seeded
@given(
    separator=st.sampled_from([" ", "\t", ";", ",", ", ", " | "]),
    order=st.permutations(["x", "y", "z", "intensity", "nx"]),
    title=st.sampled_from(["", "Scan 7\n\n", "# made 2024-05-03\n"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    comma=st.booleans(),
    count=st.integers(1, 400),
)
def test_any_spelling_of_a_table(separator, order, title, end, encoding, comma, count):
    points = writers.cloud(count, seed=count)
    columns = dict(zip("xyz", points.T, strict=True))
    rows = zip(*(columns.get(name, np.arange(count)) for name in order), strict=True)
    text = title + writers.lines([order, *rows], separator).replace("\n", end)
    if comma and "," not in separator:
        text = text.replace(".", ",")
    np.testing.assert_array_equal(read(text.encode(encoding), format="csv").points, points)


@seeded
@given(st.lists(st.floats(0.1, 10), min_size=3, max_size=40), st.integers(0, 2))
def test_a_star_keeps_its_area(radii, axis):
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    flat = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=1)
    shape = read(writers.off(np.insert(flat, axis, 3, axis=1), [range(len(radii))]))
    assert writers.area(shape) == pytest.approx(radii @ np.roll(radii, 1) * np.sin(angles[1]) / 2)
