"""The generated pages are current, and the site builds and opens with no network."""

import re
import runpy
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.blocks import DOCS, ROOT
from tests.pipelines.browser import chromium


def test_the_generated_pages_are_current(tmp_path):
    runpy.run_path(str(DOCS / "generate.py"))["main"](tmp_path)

    assert {page.name for page in tmp_path.iterdir()} == {"commands.md", "settings.md", "python.md"}
    for page in tmp_path.iterdir():
        committed = (DOCS / "reference" / page.name).read_text(encoding="utf-8")
        assert committed == page.read_text(encoding="utf-8"), f"{page.name} is stale. Type `make docs`."


def test_the_readme_links_to_files_that_exist():
    links = re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert "docs/tutorial.md" in links
    assert [link for link in links if not (ROOT / link).exists()] == []


def build(root, site):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", site]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    result = build(ROOT, folder := tmp_path_factory.mktemp("site"))
    assert result.returncode == 0, result.stderr
    return folder


def test_the_build_refuses_broken_links_and_anchors_but_not_files_of_the_repository(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "CHANGELOG.md").touch()
    shutil.copy(DOCS / "generate_links.py", tmp_path / "docs")
    (tmp_path / "mkdocs.yml").write_text((ROOT / "mkdocs.yml").read_text().partition("\nnav:")[0])
    (tmp_path / "docs/index.md").write_text("[a](../CHANGELOG.md) [b](../GONE.md) [c](index.md#nowhere)")

    result = build(tmp_path, tmp_path / "site")

    assert result.returncode != 0
    warnings = "".join(line for line in result.stderr.splitlines() if "WARNING" in line)
    assert [each in warnings for each in ("CHANGELOG.md", "GONE.md", "#nowhere")] == [False, True, True]


class Resources(HTMLParser):
    """What a page loads by itself, which is every address but those of its links."""

    def __init__(self, page):
        super().__init__()
        self.addresses = []
        self.feed(page.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        if tag != "a":
            self.addresses += [value for name, value in attributes if name in ("src", "href", "data")]


def test_the_pages_and_styles_name_only_files_of_the_site(site):
    pages = [page for page in site.rglob("*.html") if page.name != "404.html"]  # which is for a web server
    loaded = [(page, address) for page in pages for address in Resources(page).addresses]
    for style in site.rglob("*.css"):
        found = re.findall(
            r"""(?:url\(|@import\s*(?=["']))["']?([^"')]+)""", style.read_text(encoding="utf-8")
        )
        loaded += [(style, address) for address in found if not address.startswith(("data:", "%23", "#"))]

    assert {"css", "js", "png", "svg"} <= {address.rpartition(".")[2] for _, address in loaded}
    for file, address in loaded:
        parts = urlsplit(address)
        assert not parts.netloc, f"{file.name} loads {address}"
        assert (file.parent / unquote(parts.path)).exists(), f"{file.name} loads {address}"


@pytest.mark.slow
def test_the_scripts_ask_no_other_host_for_anything(site):
    """The theme's script fetches a library only for a diagram, so one page of each kind stands for the rest."""
    assert [page.name for page in site.rglob("*.html") if 'class="mermaid"' in page.read_text("utf-8")] == []
    asked, errors = [], []
    with chromium() as page:
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        for name in ("index", "tutorial", "how-to/promote", "explanation/pipeline", "reference/python"):
            page.goto((site / f"{name}.html").as_uri(), wait_until="networkidle")
        page.get_by_role("link", name="Tutorial").first.click()
        page.wait_for_url("**/tutorial.html")

    assert any(url.endswith(".js") for url in asked)
    assert [url for url in asked if not url.startswith(("file:", "data:"))] == []
    assert errors == []
