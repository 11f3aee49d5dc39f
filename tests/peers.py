"""Stand-ins for a platform's own servers, on loopback: its JWKS, and a trace collector."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class _Peer:
    def __enter__(self):
        peer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                size = int(self.headers.get("content-length", 0))
                status, body = peer.answer(self.path, self.rfile.read(size))
                self.send_response(status)
                self.send_header("content-length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Issuer(_Peer):
    def __init__(self):
        self.keys, self.is_up, self.reads = {}, True, 0
        self.rotate("first")

    def rotate(self, id_):
        self.keys = {id_: rsa.generate_private_key(65537, 2048)}

    def token(self, grants=(), **claims):
        usual = {"iss": self.url, "aud": "knowtree", "exp": time.time() + 600, "knowtree": grants}
        [(id_, key)] = self.keys.items()
        given = {name: own for name, own in (usual | claims).items() if own is not None}
        return jwt.encode(given, jwt.Key.load(key, "RS256"), "RS256", {"kid": id_})

    def answer(self, path, _):
        if not self.is_up:
            return 503, b""
        if path != "/keys":
            return 200, json.dumps({"issuer": self.url, "jwks_uri": f"{self.url}/keys"}).encode()
        self.reads += 1
        as_jwk = jwt.algorithms.RSAAlgorithm.to_jwk
        keys = [as_jwk(key.public_key(), True) | {"kid": id_} for id_, key in self.keys.items()]
        return 200, json.dumps({"keys": keys}).encode()


class Collector(_Peer):
    def __init__(self):
        self.spans, self.bodies = [], []

    def answer(self, path, body):
        self.bodies.append(body)
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.spans += [span for scope in resource.scope_spans for span in scope.spans]
        return 200, b""
