"""The commands of docs/howto.md run, and print what it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

from serving import running_service

HOWTO = (Path(__file__).parents[1] / "docs" / "howto.md").read_text()
_DECIMAL, _COUNT = r"\d+\.\d+(?:e-?\d+)?", r"\b\d{3,}\b"


def steps():
    for block in re.findall(r"```console\n(.*?)```", HOWTO, re.DOTALL):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            yield step.split("\n", 1)


def without_measures(text):
    """Their last digits depend on the CPU. Words, signs and small counts must be as shown."""
    return re.sub(f"{_DECIMAL}|{_COUNT}", "#", text)


def test_the_howtos_print_what_they_show(tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with running_service(tmp_path / "log") as (_, client):
        variables = os.environ | {"PATH": path, "ANYPOSE_URL": str(client.base_url)}
        for command, shown in steps():
            result = subprocess.run(
                ["bash", "-o", "pipefail", "-c", command],
                cwd=tmp_path,
                env=variables | {"PYTHONUNBUFFERED": "1", "LC_ALL": "C.UTF-8"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            assert result.returncode == 0, (command, result.stdout)
            pattern = ".*".join(map(re.escape, without_measures(shown).split("...\n")))
            found = without_measures(result.stdout)
            assert re.fullmatch(pattern, found, re.DOTALL), (command, result.stdout)
