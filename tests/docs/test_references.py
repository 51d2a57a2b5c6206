"""The pages, headings and source files that the manual points to exist."""

import re

from tests.support.manual import PAGES, anchors_of, prose_of
from tests.support.paths import TOP


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append((page.name, name, anchor))
    assert broken == []


def test_the_readme_links_to_every_page():
    readme = prose_of(TOP / "README.md")
    assert [
        page.name for page in TOP.glob("docs/*.md") if f"(docs/{page.name})" not in readme
    ] == []


def test_the_paths_in_the_development_page_exist():
    paths = re.findall(r"`([\w.]+/[\w./]*)`", prose_of(TOP / "docs" / "development.md"))
    # Some paths are relative to `decodelens/`, and some to the folder in the same table row.
    folders = [TOP, *(TOP / "decodelens" / name for name in ("", "methods", "evaluation"))]
    folders.append(TOP / "decodelens" / "backend" / "local")
    missing = {path for path in paths if not any((folder / path).exists() for folder in folders)}
    assert missing == {"decodelens/_application"}  # Only the wheel has it.
