"""MLflow's pages in headless Chromium, used as a person does."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

PATIENCE_MS = 300_000
_OFFLINE = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-quic",
)


@contextmanager
def chromium():
    """A page that can reach nothing but loopback."""
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "`make chromium` installs Chromium; or name yours in CHROMIUM."
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=_OFFLINE, timeout=PATIENCE_MS)
        page = browser.new_page(viewport={"width": 1400, "height": 900}, reduced_motion="reduce")
        page.set_default_timeout(PATIENCE_MS)
        yield page
        browser.close()


def open_version(page, url, model, version):
    page.goto(f"{url}/#/models/{model}/versions/{version}")
    page.get_by_role("heading", name=f"Version {version}").wait_for()


def set_alias(page, alias):
    """On a version's page."""
    page.locator("[data-component-id*=modelversionviewaliaseditor]").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("combobox").fill(alias)
    page.get_by_test_id("model-alias-option").filter(has_text=alias).click()
    dialog.get_by_role("button", name="Save aliases").click()
    dialog.wait_for(state="hidden")
