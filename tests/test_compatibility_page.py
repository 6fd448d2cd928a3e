import ast
import re
import sys

from tests.programs import ROOT, execute, output


def gaps(page):
    """The bullets, the refusals, and each name or op type that is said to be lacking."""
    start, end = page.index("## Out of scope"), page.index("## Namespaces")
    lacking = re.sub(r"(?m)^\| `tf\S*` \|", "", page[end:])
    return {*page[start:end].splitlines(), *re.findall(r"`[^`]+`", lacking)}


def test_the_page_says_all_that_is_lacking_or_different():
    """It may still list what has since been added. `python tools/compatibility.py` rewrites it."""
    command = [sys.executable, "-c", "import compatibility; print(ascii(compatibility.page()))"]
    current = ast.literal_eval(output(execute(command, ROOT / "tools"))[0])
    written = (ROOT / "docs/compatibility.md").read_text("utf-8")
    assert "`load_op_library`" in current
    assert gaps(current) - gaps(written) == set()
