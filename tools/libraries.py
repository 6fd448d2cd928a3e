"""Runs the programs in libraries/ under `stillflow run`: `python tools/libraries.py [NAME...]`.

Each lists exact pins in a PEP 723 block, the library that it is about first. They are installed once,
without their dependencies, into the user's cache.
"""

import contextlib
import functools
import hashlib
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib

import platformdirs
import uv

PROGRAMS = pathlib.Path(__file__).parents[1] / "libraries"
CACHE = platformdirs.user_cache_path("stillflow-libraries")
BLOCK = re.compile(r"(?ms)^# /// script\n(.*?)^# ///$")
OFFLINE = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
SECONDS = 300


def pins(program: pathlib.Path) -> list[str]:
    block = BLOCK.search(program.read_text("utf-8"))
    if block is None:
        raise ValueError(f"{program} has no `# /// script` block")
    return tomllib.loads(re.sub(r"(?m)^# ?", "", block[1]))["dependencies"]


def installed(packages: list[str]) -> pathlib.Path:
    home = (
        CACHE / hashlib.sha256(" ".join([sys.implementation.cache_tag, *packages]).encode()).hexdigest()[:16]
    )
    # The launcher takes a folder of any other name for the project's own code.
    target = home / "site-packages"
    if not target.exists():
        home.mkdir(parents=True, exist_ok=True)
        # Renamed when whole, so that an interrupted installation is not taken for a finished one.
        partial = tempfile.mkdtemp(dir=home)
        install = [uv.find_uv_bin(), "pip", "install", "--quiet", "--no-deps", "--python", sys.executable]
        subprocess.run([*install, "--target", partial, *packages], check=True, capture_output=True, text=True)
        os.rename(partial, target)
    return target


@functools.cache
def without_network() -> list[str]:
    """The start of a command that can reach only itself, where the system offers that."""
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        subprocess.run([*OFFLINE, "true"], check=True, capture_output=True)
        return OFFLINE
    return []


def run(program: pathlib.Path) -> None:
    settings = {"PYTHONPATH": str(installed(pins(program))), "MPLBACKEND": "Agg"}
    stillflow = shutil.which("stillflow", path=os.path.dirname(sys.executable)) or "stillflow"
    with tempfile.TemporaryDirectory() as folder:
        # Under its own name, a program would hide the library that it is named for.
        shutil.copyfile(program, os.path.join(folder, "main.py"))
        subprocess.run(
            [*without_network(), stillflow, "run", "main.py"],
            cwd=folder,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=SECONDS,
            check=True,
        )


def passes(name: str) -> bool:
    start = time.monotonic()
    try:
        run(PROGRAMS / f"{name}.py")
    except subprocess.TimeoutExpired:
        print(f"FAIL {name}: still running after {SECONDS} s", flush=True)
        return False
    except subprocess.CalledProcessError as error:
        print(f"FAIL {name}", *error.stderr.splitlines()[-20:], sep="\n    ", flush=True)
        return False
    print(f"ok   {name} ({time.monotonic() - start:.0f} s)", flush=True)
    return True


def main(names: list[str]) -> None:
    known = sorted(program.stem for program in PROGRAMS.glob("*.py"))
    if unknown := set(names) - set(known):
        sys.exit(f"No program for {', '.join(sorted(unknown))}. There are: {', '.join(known)}")
    results = [passes(name) for name in names or known]
    print(f"{sum(results)} of {len(results)} pass")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main(sys.argv[1:])
