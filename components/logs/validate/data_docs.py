"""Making Great Expectations' pages work offline, without the scripts, styles and pictures that they load."""

import re
from collections.abc import Mapping
from html import escape
from pathlib import Path
from urllib.parse import quote

_FROM_THE_WEB = re.compile(
    r"<script\b.*?</script>|<footer\b.*?</footer>|<(?:link|img)\b[^>]*?=\"https?:[^>]*>"
    r"|@import url\([^)]*\);?|url\(['\"]?https?:[^)]*\)",
    re.DOTALL,
)
# The policy holds even if a later Great Expectations loads something in a way that the pattern misses.
_HEAD = """<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
_STYLE = """<style>
html body { font: 15px/1.4 system-ui, sans-serif; max-width: 70em; margin: 1em auto; padding: 0 1em; }
nav.navbar, .col-lg-2, .collapse, [data-toggle=collapse] { display: none; }
h5 { font-size: 1.2em; margin: 1.5em 0 0.3em; }
h6 { font-size: 1em; margin: 0.8em 0 0.3em; }
table { border-collapse: collapse; }
th, td { border-bottom: 1px solid #ccc; padding: 0.3em 0.8em; text-align: left; vertical-align: top; }
i.fas { font-style: normal; }
.fa-check-circle::before { content: "\\2713"; color: #1a7f37; }
.fa-times::before, .fa-exclamation-triangle::before { content: "\\2717"; }
.text-danger { color: #c00; }
.badge { background: #eee; border-radius: 3px; padding: 0 0.3em; }
</style>"""


def make_self_contained(site: Path, passed: Mapping[str, bool]) -> None:
    """`passed` is by suite. The index is written anew, since a script would have filled in its tables."""
    for page in site.rglob("*.html"):
        text = _FROM_THE_WEB.sub("", page.read_text(encoding="utf-8"))
        text = text.replace("<head>", f"<head>{_HEAD}", 1).replace("</head>", f"{_STYLE}</head>", 1)
        page.write_text(text, encoding="utf-8")

    def link(page: Path, words: str) -> str:
        return f'<a href="{quote(page.relative_to(site).as_posix())}">{escape(words)}</a>'

    rows = [
        f"<tr><td>{link(site / 'expectations' / f'{name}.html', name)}</td>"
        f"<td>{link(result, 'Succeeded' if success else 'Failed')}</td></tr>"
        for name, success in passed.items()
        for result in (site / "validations" / name).rglob("*.html")
    ]
    (site / "index.html").write_text(
        f"<!DOCTYPE html><html><head>{_HEAD}<title>Data Docs</title>{_STYLE}</head><body><h1>Data Docs</h1>"
        f"<table><tr><th>Suite</th><th>Validation</th></tr>{''.join(rows)}</table></body></html>",
        encoding="utf-8",
    )
