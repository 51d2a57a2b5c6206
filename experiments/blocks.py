"""A generated block of a docs page lies between `<!-- NAME -->` and `<!-- end -->`."""

from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
END = "<!-- end -->"


def write_block(page: Path, name: str, content: str) -> None:
    start = f"<!-- {name} -->\n"
    before, rest = page.read_text(encoding="utf-8").split(start)
    page.write_text(f"{before}{start}{content}\n{rest[rest.index(END) :]}", encoding="utf-8")
