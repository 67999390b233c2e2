"""The shop's services, as a program that prints its port and serves until it is stopped."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

WINDOW = 8192


class Services(BaseHTTPRequestHandler):
    catalogue_is_warm = False

    def do_GET(self):
        if Services.catalogue_is_warm:
            self.answer(200, [{"name": "tea", "cents": 450}, {"name": "mug", "cents": 900}])
        else:
            Services.catalogue_is_warm = True
            self.answer(503, {"error": "the catalogue is starting"})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/charges":
            self.answer(200, {"status": "paid"})
        elif (tokens := len(request["prompt"].split())) > WINDOW:
            self.answer(400, {"error": f"prompt is too long: {tokens} tokens > {WINDOW} maximum"})
        else:
            self.answer(200, {"text": "Customers like the tea."})

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *args):
        pass


with HTTPServer(("127.0.0.1", 0), Services) as server:
    print(server.server_port, flush=True)
    server.serve_forever()
