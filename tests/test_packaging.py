import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_holds_every_file_of_the_three_packages():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    for top in ("model", "service", "training"):
        patterns = listed["package-data"][f"anypose.{top}"]
        data = {path for pattern in patterns for path in (ROOT / top).glob(pattern)}
        for path in (ROOT / top).rglob("*.*"):
            if path.suffix == ".py":
                package = ".".join(["anypose", *path.parent.relative_to(ROOT).parts])
                assert package in listed["packages"]
            elif "__pycache__" not in path.parts and not path.name.startswith("."):
                assert path in data
