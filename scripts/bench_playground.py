"""Times the playground's steps on a ring of 32, from a click to the next painted frame.

    python3 scripts/bench_playground.py target/release/launcher

Requires chromium and chromium-driver.
"""

import contextlib
import http.client
import json
import socket
import statistics
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

ALGORITHMS = ["lelann", "chang-roberts", "franklin", "hirschberg-sinclair", "peterson"]

# Runs on a completed election, and times 30 evenly spaced steps.
MEASURE_SCRIPT = """
const done = arguments[0], slider = document.getElementById("scrub");
const waitForPaint = (action) => new Promise((resolve) => {
  const observer = new MutationObserver(() => {
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(resolve));
  });
  observer.observe(document.getElementById("position"), { childList: true });
  action();
});
(async () => {
  const [stepCount, times] = [Number(slider.max), []];
  for (let sample = 0; sample < 30; sample++) {
    slider.value = Math.floor((stepCount * sample) / 30);
    await waitForPaint(() => slider.dispatchEvent(new Event("change")));
    const startedAt = performance.now();
    await waitForPaint(() => document.getElementById("forward").click());
    times.push(performance.now() - startedAt);
  }
  done(times);
})();
"""


@contextlib.contextmanager
def start_process(command: list[str], ready_marker: str) -> Iterator[str]:
    """Run `command`, and yield its first output line that contains `ready_marker`."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            yield next(line for line in process.stdout if ready_marker in line).strip()
        finally:
            process.terminate()


def send_webdriver_request(port: int, method: str, path: str, body: object) -> Any:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, f"/session{path}", json.dumps(body))
        return json.load(connection.getresponse())["value"]


def main(launcher: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--window-size=1366,900"]
    # Disable DNS resolution to block the browser's background requests.
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    capabilities = {"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}}
    with (
        start_process([launcher, "serve", "--listen", "127.0.0.1:0"], "http://") as url,
        start_process(["chromedriver", f"--port={port}"], "successfully"),
    ):
        session = "/" + send_webdriver_request(port, "POST", "", capabilities)["sessionId"]
        try:
            for algorithm in ALGORITHMS:
                page_url = f"{url}?algorithm={algorithm}&nodes=32&seed=1&then=end"
                send_webdriver_request(port, "POST", f"{session}/url", {"url": page_url})
                script = {"script": MEASURE_SCRIPT, "args": []}
                times_ms = send_webdriver_request(port, "POST", f"{session}/execute/async", script)
                median, maximum = statistics.median(times_ms), max(times_ms)
                print(f"{algorithm:<20} median {median:3.0f} ms, max {maximum:3.0f} ms")
        finally:
            send_webdriver_request(port, "DELETE", session, {})


if __name__ == "__main__":
    main(sys.argv[1])
