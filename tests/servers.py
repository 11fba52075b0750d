"""An HTTP server and an S3 server on 127.0.0.1, behind the fixtures `http_server` and `s3`."""

import re
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class HttpServer(ThreadingHTTPServer):
    """Serves a folder, with ranges, and counts what it sends to any process."""

    request_queue_size = 128

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder = folder
        #: For each request: its path and query, and the start and length of what was sent.
        self.log = []
        #: Called with each request. It may return a status, "drop", "cut" or "ignore range".
        self.fault = lambda request: None
        self.connections = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def url(self, path):
        """The address of a file in `folder`."""
        name = (self.folder / path).relative_to(self.folder).as_posix()
        return f"http://127.0.0.1:{self.server_port}/{name}"

    @property
    def requests(self):
        return len(self.log)

    @property
    def bytes(self):
        return sum(length for *_, length in self.log)

    def reset(self):
        self.log.clear()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # A client may hang up.
            super().handle_error(request, address)

    def __exit__(self, *_):
        self.shutdown()
        for connection in list(self.connections):
            if connection.fileno() >= 0:
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def setup(self):
        super().setup()
        self.server.connections.append(self.connection)

    def do_GET(self):
        path = self.server.folder / unquote(urlsplit(self.path).path).lstrip("/")
        fault = self.server.fault(self)
        if not path.is_file() and fault != "drop" and fault not in range(400, 600):
            fault = 404
        self.close_connection = fault in ("drop", "cut")
        if fault == "drop" or fault in range(400, 600):
            self.server.log.append((self.path, 0, 0))
            return None if fault == "drop" else self._answer(fault, {}, b"")
        status, start = path.stat(), 0
        size, headers = status.st_size, {"ETag": f'"{status.st_ino}-{status.st_mtime_ns}"'}
        stop, wanted = size, re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if wanted and fault != "ignore range":
            start, stop = int(wanted[1]), min(int(wanted[2]) + 1, size)
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
            if start >= size:
                return self._answer(416, {}, b"")
        with path.open("rb") as file:
            file.seek(start)
            body = file.read(stop - start)
        self.server.log.append((self.path, start, len(body)))
        return self._answer(206 if "Content-Range" in headers else 200, headers, body)

    def _answer(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if self.close_connection else body)

    def log_message(self, *_):
        pass


class S3Server:
    """moto, with one bucket. `options` are the `storage_options` that reach it."""

    def __init__(self):
        import fsspec
        from moto.server import ThreadedMotoServer

        self._server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        self._server.start()
        endpoint = f"http://127.0.0.1:{self._server.get_host_and_port()[1]}"
        self.options = {"key": "madeUpKey", "secret": "madeUpSecret", "endpoint_url": endpoint}
        self.system = fsspec.filesystem("s3", **self.options)
        self.system.mkdir("atlas")

    def upload(self, path):
        """Copy a file or a folder to the bucket, and give its URL."""
        self.system.put(str(path), f"atlas/{path.name}", recursive=path.is_dir())
        return f"s3://atlas/{path.name}"

    def close(self):
        self._server.stop()
        self._server._server.server_close()
