"""The system's Chromium, headless, driven by Playwright."""

import shutil
from contextlib import contextmanager

MISSING = "the page's tests need Chromium on PATH; on Debian: apt-get install chromium"
# Playwright turns background networking off itself. With the last rule, no name but loopback resolves.
_FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

DESKTOP = {"viewport": {"width": 1440, "height": 900}}
PHONE = {"viewport": {"width": 375, "height": 760}, "is_mobile": True, "has_touch": True}


def executable() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    if executable() is None:
        raise SystemExit(MISSING)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable(), args=_FLAGS) as browser,
    ):
        yield browser
