"""A server that answers one request with 500, and prints the traceback only afterwards."""

import http.server
import socket
import sys
import time

import shop


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(500)
        self.send_header("Content-Length", "0")
        self.end_headers()
        time.sleep(0.05)
        shop.price()


listening = socket.socket(fileno=int(sys.argv[1]))
server = http.server.HTTPServer(listening.getsockname(), Handler, bind_and_activate=False)
server.socket = listening
server.handle_request()
