"""A MkDocs hook for links that leave docs/. They work in the repository, but the site does not hold their targets."""

import re
from pathlib import Path
from typing import Any

_LINK = re.compile(r"\[([^\]]+)\]\((\.\./[^)#]+)(#[^)]*)?\)")


def on_page_markdown(markdown: str, *, page: Any, config: Any, **_: object) -> str:
    """Name the file in place of linking to it. A link to a missing file is left for the strict build to refuse."""
    docs = Path(config.docs_dir).resolve()

    def named(link: re.Match[str]) -> str:
        target = (docs / page.file.src_uri).parent.joinpath(link[2]).resolve()
        if target.is_relative_to(docs) or not target.exists():
            return link[0]
        path = f"`{target.relative_to(docs.parent).as_posix()}`"
        return path if link[1].strip("`") == path.strip("`") else f"{link[1]} ({path} in the repository)"

    return _LINK.sub(named, markdown)
