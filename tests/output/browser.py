"""Chromium with a real mouse and keyboard, through the DevTools protocol on a pair of pipes."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]
KEYS = {"Tab": 9, "Enter": 13, "ArrowUp": 38, "ArrowDown": 40}


@contextmanager
def chromium(profile):
    program = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if program is None or os.name != "posix":
        pytest.skip("Chromium is not on PATH")
    flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Browser(process)  # It quits when its pipe closes.


class Browser:
    def __init__(self, process):
        self.process, self.unread, self.sent, self.session = process, b"", 0, {}
        #: The script's uncaught errors, and what the browser complained of or refused to load.
        self.errors = []
        self.loaded = False
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Runtime", "Log", "Page"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            assert more, "Chromium has quit"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        assert "error" not in message, message
        if message.get("method") in ("Runtime.exceptionThrown", "Log.entryAdded"):
            self.errors.append(message["params"])
        self.loaded = message.get("method") == "Page.loadEventFired" or self.loaded
        return message

    def call(self, method, **params):
        self.sent += 1
        message = {"id": self.sent, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.sent:
            pass
        return reply["result"]

    def open(self, path, width=1366, height=768, scripts=True):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Emulation.setScriptExecutionDisabled", value=not scripts)
        self.errors, self.loaded = [], False
        self.call("Page.navigate", url=path.as_uri())
        while not self.loaded:
            self.receive()
        while scripts and self.ask("document.querySelector('#plots').hidden"):
            time.sleep(0.05)

    def ask(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        assert not self.errors
        return reply["result"].get("value")

    def each(self, selector, expression):
        """An expression of `e`, for each element that can be seen."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.ask(f"{found}.filter((e) => e.checkVisibility()).map((e) => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def centre(self, selector, text=None):
        """Scroll to an element, and tell where it is."""
        wanted = "true" if text is None else f"e.textContent === {json.dumps(text)}"
        scroll = "e.scrollIntoView({block: 'center', inline: 'center'})"
        found = f"{wanted} && ({scroll}, e.getBoundingClientRect().toJSON())"
        box = next(filter(None, self.each(selector, found)))
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click(self, selector, text=None):
        self.click_at(*self.centre(selector, text))

    def click_at(self, x, y):
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, key):
        pressed = {"key": key, "windowsVirtualKeyCode": KEYS[key], "text": "\r" * (key == "Enter")}
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, **pressed)

    def search(self, text):
        self.click("#search")
        self.call("Input.dispatchKeyEvent", type="keyDown", commands=["selectAll", "delete"])
        for letter in text:
            self.call("Input.dispatchKeyEvent", type="char", text=letter)
