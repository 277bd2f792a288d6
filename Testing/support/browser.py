"""Use a page in headless Chromium or Firefox, as a reader would. The `browser` fixture runs a test in both.

Selenium is given the browser and the driver that are installed, so its manager never runs, and downloads nothing.
Neither browser can look up a host's name, so neither can call home.
"""

import base64
import html
import io
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from PIL import Image


def _installed(*names):
    return next(filter(None, map(shutil.which, names)), None)


CHROMIUM = _installed("chromium", "chromium-browser", "google-chrome")
PROGRAMS = {
    "chromium": (CHROMIUM, _installed("chromedriver")),
    "firefox": (_installed("firefox-esr", "firefox"), _installed("geckodriver")),
}
"""Each browser and its driver."""
_CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "dom.ipc.processPrelaunch.enabled": False,
}
_A4_CM = 21.0, 29.7
_PATIENCE_S = 20


class Browser:
    """One running browser. `driver` is Selenium's own, for whatever is not here."""

    def __init__(self, name):
        from selenium import webdriver

        self.name = name
        program, driver = PROGRAMS[name]
        os.environ.update(SE_OFFLINE="true", SE_AVOID_STATS="true")
        if name == "chromium":
            options, start, service = webdriver.ChromeOptions(), webdriver.Chrome, webdriver.ChromeService(driver)
            as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
            options.arguments.extend([*_CHROMIUM_FLAGS, *as_root])
        else:
            options, start, service = webdriver.FirefoxOptions(), webdriver.Firefox, webdriver.FirefoxService(driver)
            options.add_argument("--headless")
            options.preferences.update(_FIREFOX_PREFERENCES)
            options.enable_bidi = True
        options.binary_location = program
        self.driver = start(options=options, service=service)

    def open(self, page, width=1400, height=900):
        """Load a file, or an address on 127.0.0.1, in a window of this many CSS pixels."""
        self.resize(width, height)
        self.driver.get(page.as_uri() if isinstance(page, Path) else page)
        return self

    def resize(self, width, height=900):
        """Set the size of the page's area. A real window cannot be as narrow as a phone."""
        if self.name == "chromium":
            size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        else:
            context, size = self.driver.current_window_handle, {"width": width, "height": height}
            self.driver.browsing_context.set_viewport(context=context, viewport=size)

    def ask(self, script, *arguments):
        """Give what the body of a JavaScript function returns. It may `await`."""
        return self.driver.execute_script(f"return (async () => {{ {script} }})()", *arguments)

    def wait(self, expression):
        """Wait until a JavaScript expression is true, and give its value."""
        from selenium.webdriver.support.wait import WebDriverWait

        waiting = WebDriverWait(self.driver, _PATIENCE_S, poll_frequency=0.05)
        return waiting.until(lambda _: self.ask(f"return {expression}"), expression)

    def find(self, selector):
        """Give the first element that a CSS selector finds. It has `click()`, `text` and `rect`."""
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        """Give the text of each element that a CSS selector finds and that is on show."""
        found = "[...document.querySelectorAll(arguments[0])].filter(one => one.checkVisibility())"
        return self.ask(f"return {found}.map(one => (one.innerText ?? one.textContent).trim())", selector)

    def press(self, *keys):
        """Press real keys where the focus is: one of Selenium's names, such as "TAB" or "ARROW_LEFT", or text."""
        from selenium.webdriver import ActionChains, Keys

        ActionChains(self.driver).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def overflow(self):
        """Give how many pixels wider than its window the page is."""
        return self.ask("return document.documentElement.scrollWidth - document.documentElement.clientWidth")

    def screenshot(self):
        """Give what the window shows, as a picture."""
        return Image.open(io.BytesIO(self.driver.get_screenshot_as_png())).convert("RGB")

    def pdf(self):
        """Print on A4, with no backgrounds, which is the browsers' default. Give the file's bytes."""
        from selenium.webdriver.common.print_page_options import PrintOptions

        options = PrintOptions()
        options.page_width, options.page_height = _A4_CM
        return base64.b64decode(self.driver.print_page(options))

    def printed(self):
        """Print, and give the pages. Each has `extract_text()` and `images`."""
        from pypdf import PdfReader

        return PdfReader(io.BytesIO(self.pdf())).pages


_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync --window-size=1400,900"
)
_HARNESS = """<iframe src="{page}" width="1380" height="880"></iframe><pre></pre><script>
const settled = () => new Promise(done => setTimeout(done, 500));
document.querySelector("iframe").onload = async event => {{
  const page = event.target.contentDocument;
  await settled();
  document.querySelector("pre").textContent = JSON.stringify(await (async () => {{ {script} }})());
}};
</script>"""


def run(*arguments):
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [CHROMIUM, *_FLAGS.split(), *as_root, f"--user-data-dir={profile}", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, check=True, timeout=300).stdout.decode()


def ask(page, script):
    """Give what a JavaScript function body returns. It sees the loaded `page`, and may `await settled()`.

    The page lies in a frame, since its own policy lets no script run in it.
    """
    with tempfile.TemporaryDirectory() as folder:
        harness = Path(folder, "harness.html")
        harness.write_text(_HARNESS.format(page=page.as_uri(), script=script))
        document = run("--allow-file-access-from-files", "--virtual-time-budget=5000", "--dump-dom", harness.as_uri())
    return json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", document, re.DOTALL)[1]))
