"""A WebDriver client for the tests of the HTML report."""

import json
import os
import subprocess
import urllib.request

from support import wait_until

from harness.tools import postgres

RIGHT, LEFT, DOWN, PAGE_DOWN, HOME, ESCAPE = "\ue014", "\ue012", "\ue015", "\ue00f", "\ue011", "\ue00c"


class Browser:
    """Headless Chromium, through its WebDriver."""

    def __init__(self, case, scripts=True):
        port = postgres.find_free_port()
        driver = subprocess.Popen(["chromedriver", f"--port={port}"], stdout=subprocess.DEVNULL)
        case.addCleanup(driver.wait)
        case.addCleanup(driver.terminate)
        self.address = f"http://127.0.0.1:{port}"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        wait_until(self.is_ready)
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
                 "--disable-sync", f"--user-data-dir={case.directory}/browser-{port}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        preferences = {} if scripts else {"profile.managed_default_content_settings.javascript": 2}
        session = self.send_command("/session", {"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags, "prefs": preferences}}}})
        self.address += "/session/" + session["sessionId"]
        case.addCleanup(self.send_command, "", method="DELETE")

    def is_ready(self):
        try:
            return self.send_command("/status")["ready"]
        except OSError:
            return False

    def send_command(self, path, body=None, method=None):
        with self.opener.open(urllib.request.Request(self.address + path, json.dumps(body).encode() if body is not None else None, method=method)) as response:
            return json.load(response)["value"]

    def find_elements(self, selector):
        return [next(iter(element.values())) for element in self.send_command("/elements", {"using": "css selector", "value": selector})]

    def get_text(self, selector):
        return " ".join(self.send_command(f"/element/{element}/text") for element in self.find_elements(selector))

    def press_keys(self, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.send_command("/actions", {"actions": [{"type": "key", "id": "keyboard", "actions": actions}]})

    def run_script(self, script):
        return self.send_command("/execute/sync", {"script": script, "args": []})

    def send_devtools_command(self, command, **parameters):
        return self.send_command("/goog/cdp/execute", {"cmd": command, "params": parameters})

    def open_file(self, path, width, height=800):
        self.send_devtools_command("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.send_command("/url", {"url": "about:blank"})
        self.send_command("/url", {"url": path.as_uri()})

    def get_bounding_boxes(self, selector):
        return self.run_script(f"return [...document.querySelectorAll({json.dumps(selector)})].map(element => element.getBoundingClientRect().toJSON())")

    def click_at(self, x, y):
        actions = [{"type": "pointerMove", "x": int(x), "y": int(y)}, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        self.send_command("/actions", {"actions": [{"type": "pointer", "id": "mouse", "actions": actions}]})
