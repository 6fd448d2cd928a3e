"""`stillflow run NOTEBOOK`: executes it in a kernel of its own, and prints what it would show."""

import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

import nbformat
import typer
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

from stillflow.notebooks.kernel import specification
from stillflow.old_world.notebook_files import code_cells

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# A cold start on a busy machine can take over Jupyter's usual minute.
_START_SECONDS = 300


class _OurKernel(KernelSpecManager):
    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        return KernelSpec(**specification())


class _Client(NotebookClient):
    failed_cell = 0

    def note_failure(self, cell: Any, cell_index: int, execute_reply: Any) -> None:
        """Only the reply tells of each one. A magic that is misused gives no traceback."""
        if "raises-exception" not in cell.metadata.get("tags", []):
            self.failed_cell = self.failed_cell or cell_index + 1

    def output(self, outs: list[Any], msg: dict[str, Any], display_id: Any, cell_index: int) -> Any:
        content, kind = msg["content"], msg["msg_type"]
        if kind == "stream":
            stream = sys.stderr if content["name"] == "stderr" else sys.stdout
            print(content["text"], end="", file=stream, flush=True)
        elif kind == "error":
            print(_COLOUR.sub("", "\n".join(content["traceback"])), file=sys.stderr, flush=True)
        elif text := content.get("data", {}).get("text/plain"):
            print(text, flush=True)
        return super().output(outs, msg, display_id, cell_index)


def _read(path: Path) -> Any:
    try:
        code_cells(str(path))
        notebook = nbformat.convert(nbformat.reader.reads(path.read_text("utf-8-sig")), 4)
    except (ValueError, nbformat.ValidationError, nbformat.NBFormatError) as error:
        raise typer.BadParameter(f"{path} is not a notebook: {error}") from None
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    return notebook


def execute(
    path: Annotated[Path, typer.Argument(exists=True, dir_okay=False, metavar="NOTEBOOK")],
    target: Annotated[
        Path | None, typer.Option("-o", "--output", dir_okay=False, help="Keep the executed copy here.")
    ] = None,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Go on after a cell that fails.")] = False,
) -> None:
    """Execute a notebook in its own folder, and print its output."""
    notebook = _read(path)
    if target:
        target.parent.mkdir(parents=True, exist_ok=True)
    # A socket in a private folder is closed to other users, who could read a TCP port's output.
    transport = "ipc" if os.name == "posix" else "tcp"
    with tempfile.TemporaryDirectory() as private:
        manager = AsyncKernelManager(
            kernel_spec_manager=_OurKernel(), transport=transport, connection_file=f"{private}/kernel.json"
        )
        client = _Client(notebook, manager, allow_errors=keep_going, startup_timeout=_START_SECONDS)
        client.owns_km, client.shutdown_kernel = True, "graceful"
        client.on_cell_error = client.note_failure
        language = dict(notebook.metadata.get("language_info", {}))
        ending = ""
        try:
            variables = {**os.environ, "JPY_SESSION_NAME": str(path.absolute())}
            # In place of a window, which is what a notebook's plots get in Jupyter.
            variables.pop("MPLBACKEND", None)
            client.execute(cwd=str(path.parent), env=variables)
        except CellExecutionError:
            pass
        except DeadKernelError:
            ending = "the kernel died"
        finally:
            # The copy must still say which Python its code is.
            notebook.metadata.language_info = language or notebook.metadata.get("language_info", {})
            if target:
                target.write_text(nbformat.v4.writes(notebook) + "\n", "utf-8")
    if ending or client.failed_cell:
        print(f"stillflow: {path}: {ending or f'cell {client.failed_cell} failed'}.", file=sys.stderr)
        raise typer.Exit(1)


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(execute)
    app(prog_name="stillflow run")
