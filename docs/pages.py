"""Running the program of a page of the manual, for the tests and for the page's images.

A page's Python blocks run in order, as one module, in an empty folder that holds a copy of
`data_samples/`. If there is a script `docs/example_files/<page>.py`, it runs there first and writes
the files that the page starts from, so that the page shows only what a user would type.
"""

import contextlib
import re
import runpy
import shutil
import sys
import types
from pathlib import Path

DOCS = Path(__file__).parent
ROOT = DOCS.parent
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def name(page: Path) -> str:
    return page.relative_to(ROOT).as_posix()


def blocks(page: Path) -> list[str]:
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def links(page: Path) -> list[str]:
    """The targets of the page's links to other files, and to its own headings."""
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    return re.findall(r"\]\((?!https?:)([^)]+)", prose)


def run(page: Path, folder: Path) -> dict[Path, Path]:
    """Run the page in `folder`. Gives each image that it shows and made, with the file it made.

    A program makes `images/<name>.jpg` by saving `<name>.png` or `<name>.jpg`.
    """
    if page.is_relative_to(DOCS):  # The README's examples must work without a clone.
        shutil.copytree(ROOT / "data_samples", folder / "data_samples")
    module = sys.modules[f"page_{page.stem}"] = types.ModuleType(f"page_{page.stem}")
    try:
        with contextlib.chdir(folder):
            if (script := DOCS / "example_files" / f"{page.stem}.py").exists():
                runpy.run_path(str(script), run_name="__main__")
            for number, block in enumerate(blocks(page), 1):
                exec(compile(block, f"{name(page)}, block {number}", "exec"), vars(module))
    finally:
        del sys.modules[module.__name__]
    shown = [(page.parent / link).resolve() for link in links(page) if link.endswith(".jpg")]
    return {
        image: made
        for image in shown
        for suffix in (".jpg", ".png")
        if (made := folder / (image.stem + suffix)).exists()
    }
