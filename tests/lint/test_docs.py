"""The links, paths and settings that the manual names exist, and so do the pages that the code names."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
INDEX = ROOT / "docs/README.md"
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL]
SOURCE_FOLDERS = {path.parent.name for path in ROOT.glob("*/CMakeLists.txt")}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!https://)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each_page
def test_links_lead_to_a_file_and_its_heading(page):
    assert [(target.name, anchor) for target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))] == []


def test_the_index_links_every_page():
    assert set(MANUAL) - {target for target, _ in links(INDEX)} == {INDEX}


@each_page
def test_the_source_files_that_it_names_exist(page):
    paths = re.findall(r"(?<![\w/.])\.?[a-z]+/[a-z0-9_/]+\.(?:cc|h|hpp|py|sh|pml)\b", page.read_text())
    assert [path for path in paths if not (ROOT / path).exists()] == []


@each_page
def test_the_source_folders_that_it_names_exist(page):
    folders = re.findall(r"`(([a-z]+)/[a-z0-9_/]+/)`", page.read_text())
    assert [folder for folder, top in folders if top in SOURCE_FOLDERS and not (ROOT / folder).is_dir()] == []


def test_the_pages_that_the_code_names_exist():
    sources = [path for top in SOURCE_FOLDERS for path in (ROOT / top).rglob("*")
               if path.suffix in {".cc", ".h", ".py", ".sh", ".ts", ".txt", ".pml"}
               and path.is_file() and not {"node_modules", "data"} & set(path.relative_to(ROOT).parts)]
    assert [(str(path.relative_to(ROOT)), page) for path in sources
            for page in re.findall(r"(?<![\w/])docs/[a-z/-]+\.md", path.read_text(errors="replace"))
            if not (ROOT / page).exists()] == []


@each_page
def test_the_settings_that_it_names_exist(page):
    keys = re.findall(r'Bind\("([\w.]+)"', (ROOT / "config/keys.cc").read_text())
    sections = "|".join({key.split(".")[0] for key in keys})
    # Only as a flag or with a value, since files and the keys of `status --json` have the same form.
    named = re.findall(rf"--((?:{sections})\.\w+)|\b((?:{sections})\.\w+) ?= ?\w", page.read_text())
    assert {flag or assigned for flag, assigned in named} - set(keys) == set()


def test_the_formats_page_names_every_column_of_every_stream():
    rows = (ROOT / "bundle/streams/rows.h").read_text()
    streams = re.findall(r'kName = "(\w+)"(.*?)\n};', rows, re.DOTALL)
    assert len(streams) == rows.count("void Columns(") > 0
    page = (ROOT / "docs/reference/bundle-format.md").read_text()
    sections = dict(re.findall(r"^### (\w+)\n(.*?)(?=^##|\Z)", page, re.DOTALL | re.MULTILINE))
    absent = [f"{stream}.{column}" for stream, definition in streams
              for column in re.findall(r'column\(r\.\w+,\s+{"(\w+)"', definition)
              if f"`{column}`" not in sections.get(stream, "")]
    assert not absent
