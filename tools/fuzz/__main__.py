"""Fuzzes one of the readers with atheris: python -m tools.fuzz TARGET CORPUS [libFuzzer options].

Bad input may raise only what the target allows. The first input that raises anything else at each line
of the source is kept as CORPUS.findings/NUMBER, and the search goes on. Giving such a file in place of
CORPUS replays it. A hang or a crash of the process ends the search, as libFuzzer reports.
"""

import os
import pathlib
import resource
import sys
import tempfile
import traceback

import atheris

_MOST_MEMORY = 3 << 30


def main() -> None:
    name, corpus, options = sys.argv[1], pathlib.Path(sys.argv[2]).resolve(), sys.argv[3:]
    with atheris.instrument_imports(
        include=["stillflow"], exclude=["stillflow.api", "stillflow.frameworks", "stillflow.public"]
    ):
        from tools.fuzz.targets import TARGETS
    target, findings, places = TARGETS[name], corpus.with_suffix(".findings"), set()
    os.chdir(tempfile.mkdtemp(prefix="stillflow-fuzz-"))  # much faster with TMPDIR on a RAM disk
    seeds = target.seeds()
    if corpus.is_file():
        return target.read(corpus.read_bytes())
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)

    def try_input(data: bytes) -> None:
        try:
            target.read(data)
        except target.allowed:
            pass
        except Exception as error:
            place = [f for f in traceback.extract_tb(error.__traceback__) if "stillflow" in f.filename][-1]
            if (place.filename, place.lineno) not in places:
                places.add((place.filename, place.lineno))
                (kept := findings / str(len(places))).write_bytes(data)
                print(f"FINDING {kept}: {error!r:.200} at {place.filename}:{place.lineno}", flush=True)

    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    arguments = [sys.argv[0], str(corpus), "-timeout=10", f"-artifact_prefix={findings}/", *options]
    atheris.Setup(arguments, try_input, custom_mutator=target.mutate)
    atheris.Fuzz()


main()
