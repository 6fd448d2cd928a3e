"""For probes that train into a folder."""

import glob
import os
import tempfile


def folder_probe(cases):
    """A decorator like `cases.probe`, for `function(tf, folder)`."""

    def add(probe, name=None, compiled=False):
        def run(tf):
            with tempfile.TemporaryDirectory() as folder:
                try:
                    return probe(tf, folder)
                finally:
                    tf.summary.FileWriterCache.clear()

        return cases.probe(run, name or probe.__name__, tolerance=1e-4, compiled=compiled)

    return add


def events(tf, folder):
    """The steps of each tag and of each kind of session log."""
    found = {}
    for path in sorted(glob.glob(os.path.join(folder, "events.*"))):
        for event in tf.train.summary_iterator(path):
            logs = [f"log {event.session_log.status}"] if event.HasField("session_log") else []
            for key in logs + [value.tag for value in event.summary.value]:
                found.setdefault(key, []).append(event.step)
    return found


def saved(folder):
    return sorted(name for name in os.listdir(folder) if not name.startswith("events"))
