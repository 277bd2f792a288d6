"""A user at a desktop Slicer. This needs Xvfb, openbox and xdotool, and so Linux."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from PIL import ImageGrab

from support.processes import MODULES, ROOT

LAUNCHER = os.environ.get("CARDIAC_SLICER")
FULL_HD, LAPTOP = (1920, 1080), (1366, 768)
PATIENCE_S = 180
"""Only a hang takes this long."""
_INPUT_S = 0.1
"""For the window manager to pass a click or a key on."""
_POLL_S, _DRAG_STEPS = 0.02, 6


def until(condition, what="the condition"):
    """Give the first true value of a function."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} never came true"
        time.sleep(_POLL_S)
    return value


@contextmanager
def _running(command, **options):
    """Run a program, and at the end stop it together with its children. Slicer's launcher has one."""
    process = subprocess.Popen(command, start_new_session=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM if command[0] == "Xvfb" else signal.SIGKILL)
        process.wait()


@contextmanager
def at_slicer(folder, screen=FULL_HD, *, extension=True, options=()):
    """Start Slicer on a new display, with `folder` as its home, and give its User."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        output = stack.enter_context((folder / "output.txt").open("w"))
        server = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "{}x{}x24".format(*screen)]
        number = stack.enter_context(_running(server, stdout=subprocess.PIPE, stderr=output, text=True)).stdout
        display = f":{stack.enter_context(number).readline().strip()}"
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment |= {"DISPLAY": display, "HOME": str(folder), "XDG_CONFIG_HOME": str(folder / "settings")}
        shared = {"env": environment, "stdout": output, "stderr": output, "cwd": folder}
        stack.enter_context(_running(["openbox"], **shared))
        command = [LAUNCHER, "--no-splash", *options, "--python-script", Path(__file__).with_name("inside.py")]
        if extension:
            command += ["--additional-module-paths", *(ROOT / module for module in MODULES)]
        user = User(folder, display, stack.enter_context(_running(command, **shared)))
        user.ask("fill_the_screen()")
        yield user


class User:
    """Each action is an X event, as from a real mouse or keyboard. Only `ask` goes round the user interface.

    A `target` is an expression of `inside` that gives a widget, or a place on the screen.
    """

    def __init__(self, folder, display, process):
        self.folder, self.display, self.process = folder, display, process

    def ask(self, code):
        """Run Python in the namespace of `inside`, and give the value of its last expression."""
        answer = self.folder / "answer.json"
        (draft := self.folder / "question.draft").write_text(code)
        draft.rename(self.folder / "question.py")
        until(lambda: answer.exists() or self.process.poll() is not None, f"an answer to {code}")
        assert answer.exists(), f"Slicer has stopped:\n{(self.folder / 'output.txt').read_text()}"
        reply = json.loads(answer.read_text())
        answer.unlink()
        assert "error" not in reply, reply["error"]
        return reply["value"]

    def wait_for(self, code):
        """Give the first true value of an expression."""
        return until(lambda: self.ask(code), code)

    def settle(self):
        """Wait until Slicer has taken the input so far, and has either done the work or opened a dialog."""
        time.sleep(_INPUT_S)
        self.ask("str(qt.QCursor.pos())")  # Qt asks the display, and so reads the events that came before
        self.ask("None")
        self.wait_for("is_idle()")

    def xdotool(self, *arguments):
        subprocess.run(["xdotool", *map(str, arguments)], env=os.environ | {"DISPLAY": self.display}, check=True)

    def point_at(self, target):
        """Move the pointer to a target, and after it if Qt is still laying the window out."""
        pointer = None
        while (place := self.ask(f"place_of({target})")) != pointer:
            self.xdotool("mousemove", *(pointer := place))
            self.ask("None")

    def click(self, *targets):
        for target in targets:
            self.point_at(target)
            self.xdotool("click", 1)
            self.settle()

    def drag(self, start, end):
        (x, y), (to_x, to_y) = (self.ask(f"place_of({target})") for target in (start, end))
        self.xdotool("mousemove", x + 1, y)  # a view picks what is under the pointer only when that moves
        self.point_at(start)
        self.xdotool("mousedown", 1)
        for step in range(1, _DRAG_STEPS + 1):
            self.xdotool("mousemove", x + (to_x - x) * step // _DRAG_STEPS, y + (to_y - y) * step // _DRAG_STEPS)
            self.ask("None")
        self.xdotool("mouseup", 1)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.xdotool("key", key)
            self.settle()

    def type(self, text):
        """Type a line, and press Return."""
        self.xdotool("type", text)
        self.press("Return")

    def pick_path(self, path):
        """Answer the file dialog that is opening."""
        self.wait_for("dialog() and dialog().isActiveWindow")
        self.press("ctrl+a")
        self.type(path)

    def open_module(self, title):
        """Go to a module through Slicer's module finder."""
        self.press("ctrl+f")
        self.wait_for("dialog() and dialog().isActiveWindow")
        self.press("ctrl+a")
        self.type(title)
        self.wait_for("slicer.util.mainWindow().isActiveWindow")

    def screenshot(self):
        """Give a picture of the whole screen."""
        self.settle()
        self.ask("slicer.util.forceRenderAllViews()")
        self.settle()
        return ImageGrab.grab(xdisplay=self.display)
