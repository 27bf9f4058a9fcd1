"""The fenced blocks of the manual and the READMEs."""

from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    code: str
    quoted: bool
    """Whether it stands in a block quote, as the tutorial's advice for the reader's own logs does."""

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def blocks_of(*pages):
    for page in pages:
        depth = 0
        for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
            if token.tag == "blockquote":
                depth += token.nesting
            elif token.type == "fence":
                yield Block(page, token.map[0] + 1, token.info, token.content, depth > 0)
