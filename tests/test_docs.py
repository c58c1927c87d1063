"""Every Python block in the README and the docs runs, and every link leads somewhere."""

import ast
import re

import pytest

import augpipe as ap
from docs import pages
from docs.pages import DOCS, PAGES, name


@pytest.mark.parametrize("page", [page for page in PAGES if pages.blocks(page)], ids=name)
def test_the_python_blocks_run(page, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(DOCS)
    made = pages.run(page, tmp_path)
    if page.parent.name == "tasks":
        shown = {link.rpartition("/")[2] for link in pages.links(page) if link.endswith(".jpg")}
        assert shown, "A guide shows an image of its output."
        assert {path.name for path in made} == shown, "A guide's own program makes its images."


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.+)", prose.lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_lead_to_files_and_headings(page):
    for link in pages.links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_index_lists_every_page():
    listed = {(DOCS / link.partition("#")[0]).resolve() for link in pages.links(DOCS / "index.md")}
    wanted = {*DOCS.glob("*.md"), *DOCS.glob("tasks/*.md")} - {DOCS / "index.md"}
    assert sorted(name(page) for page in wanted if page.resolve() not in listed) == []


def test_every_public_name_is_in_the_manual():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    names = [*ap.__all__, *ap.datasets.__all__, *ap.recipes.__all__]
    assert [each for each in names if not re.search(rf"([.`]|### ){each}\b", text)] == []


def test_the_messages_that_the_manual_quotes_are_in_the_code():
    texts = [
        node.value
        for path in (pages.ROOT / "augpipe").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    cells = re.findall(r"^\| (`[^|]+)", (DOCS / "errors.md").read_text("utf-8"), re.MULTILINE)
    quoted = re.findall("`(.+?)`", "".join(cells))
    assert quoted
    assert [words for words in quoted if not any(words in text for text in texts)] == []
