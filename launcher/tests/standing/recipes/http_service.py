"""Responds with its argument, one request at a time. `/crash` ends the process with no response.

On SIGTERM it finishes the current request and exits, which resets the connections in its backlog.
"""

import os
import signal
import socketserver
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler

WORK_SECONDS = 0.02


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/crash":
            with open("crashes", "a") as crashes:
                print(sys.argv[1], file=crashes)
            os._exit(1)
        time.sleep(WORK_SECONDS)
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(sys.argv[1].encode())


stop_requested = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop_requested.set())
# HTTPServer would look up this host's name before it listens.
socketserver.TCPServer.allow_reuse_address = True
with socketserver.TCPServer(("", 8080), Handler) as server:
    server.timeout = 0.05
    print("listening", file=sys.stderr)
    while not stop_requested.is_set():
        server.handle_request()
