"""Open a page from the disk in headless Chromium, and ask it questions."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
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
