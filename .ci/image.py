"""Replay the Dockerfile's steps in a scratch folder, and try the service that they make.

It needs no Docker engine. The base image is this Python, and the image's user is the caller.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
FOLDERS = re.compile(r"(?<![\w/])/(?=opt/anypose|source|var/cache/anypose|data\b)")
FOR_PIP = re.compile(r"PIP_.*|.*_PROXY|.*CERT.*|.*CA_BUNDLE|HOME", re.IGNORECASE)


def replay(root: Path) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The last stage's variables, and its HEALTHCHECK, ENTRYPOINT and CMD."""
    (root / "bin").mkdir()
    (root / "bin" / "python").symlink_to(sys.executable)
    variables, commands, folder = {}, {}, root
    text = FOLDERS.sub(f"{root}/", (CHECKOUT / "Dockerfile").read_text().replace("\\\n", ""))
    for step, rest in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
        if step == "FROM":
            shutil.rmtree(root / "source", ignore_errors=True)  # only the build stage has it
            variables, folder = {"PATH": f"{root}/bin:/usr/bin:/bin"}, root
        elif step in ("ARG", "ENV"):
            name, value = rest.split("=", 1)
            variables[name] = value.replace("$PATH", variables["PATH"])
        elif step == "WORKDIR":
            (folder := Path(rest)).mkdir()
        elif step == "COPY" and not rest.startswith("--from"):
            *sources, target = rest.split()
            for source in (CHECKOUT / name for name in sources):
                if source.is_dir():
                    shutil.copytree(source, folder / target, ignore=shutil.ignore_patterns("__py*"))
                else:
                    shutil.copy(source, folder / target)
        elif step == "RUN":
            script = re.sub(r"useradd .*? && install -d -o \w+", "mkdir -p", rest)
            passed = {name: value for name, value in os.environ.items() if FOR_PIP.fullmatch(name)}
            options = {"cwd": folder, "env": passed | variables, "stdout": subprocess.DEVNULL}
            subprocess.run(script, shell=True, check=True, **options)
        elif step in ("HEALTHCHECK", "ENTRYPOINT", "CMD"):
            commands[step] = json.loads(rest[rest.index("[") :])
        elif step not in ("COPY", "USER", "VOLUME", "EXPOSE"):
            raise SystemExit(f"{step} cannot be replayed.")
    return variables, commands


def try_out(root: Path, variables: dict[str, str], commands: dict[str, list[str]]) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # It stays on loopback here. A read key has it make a write key, as the image's address would.
    variables |= {"ANYPOSE_HOST": "127.0.0.1", "ANYPOSE_PORT": str(port), "ANYPOSE_READ_KEY": "r"}
    options = {"cwd": root, "env": variables}
    anypose, cache = commands["ENTRYPOINT"], Path(variables["NUMBA_CACHE_DIR"])
    compiled = set(cache.rglob("*.nbc"))
    with subprocess.Popen([*anypose, *commands["CMD"]], **options) as service:
        try:
            deadline = time.monotonic() + 120
            while subprocess.run(
                commands["HEALTHCHECK"], capture_output=True, **options
            ).returncode:
                assert service.poll() is None and time.monotonic() < deadline, "It did not start."
                time.sleep(0.3)
            key = subprocess.check_output([*anypose, "key"], text=True, **options).strip()
            subprocess.run([*anypose, "sample", "chair", "room"], check=True, **options)
            curl = ["curl", "-sSf", "--noproxy", "*", "-H", f"Authorization: Bearer {key}"]
            for route, word, *arguments in (
                ("classify", "chair", "-F", "file=@chair.stl"),
                ("segment", "seat", "-F", "file=@chair.stl"),
                ("compare", "same", "-F", "source=@chair.stl", "-F", "target=@chair.stl"),
                ("orient", "transform", "-F", "file=@chair.stl"),
                ("components", "count", "-F", "file=@chair.stl"),
                ("detect", "objects", "-F", "file=@room.ply"),
                ("collections/c/shapes/a", "stl", "-X", "PUT", "-F", "file=@chair.stl"),
                ("collections/c/search?verify=true", "same", "-F", "file=@chair.stl"),
                ("collections/c/locate", "a", "-F", "file=@room.ply"),
            ):
                url = f"http://127.0.0.1:{port}/v1/{route}"
                answer = subprocess.check_output([*curl, *arguments, url], text=True, **options)
                assert f'"{word}"' in answer, answer
        finally:
            service.terminate()
    assert service.returncode == 0, "SIGTERM did not end it cleanly."
    assert not (late := set(cache.rglob("*.nbc")) - compiled), f"Compiled after the build: {late}"


with tempfile.TemporaryDirectory() as scratch:
    try_out(Path(scratch), *replay(Path(scratch)))
