import hashlib
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from cogfit.datasets.catalog.downloads import DatasetSource, DownloadError

CONTENT = b"response\nA\nB\n" * 1000


class FileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.request_count += 1
        body = {"/valid": CONTENT, "/corrupt": CONTENT[::-1], "/truncated": CONTENT[:500]}.get(
            self.path
        )
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", len(CONTENT) if body else 0)
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("COGFIT_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), FileHandler) as http_server:
        http_server.request_count = 0
        Thread(target=http_server.serve_forever, args=[0.01], daemon=True).start()
        yield http_server
        http_server.shutdown()


def make_source(server):
    files = dict.fromkeys(
        ["valid", "corrupt", "truncated", "absent"], hashlib.sha256(CONTENT).hexdigest()
    )
    return DatasetSource("study", "", "", "", f"http://127.0.0.1:{server.server_port}/", files)


def test_file_is_downloaded_once(server, tmp_path):
    assert (
        make_source(server).fetch("valid")
        == make_source(server).fetch("valid")
        == tmp_path / "study/valid"
    )
    assert (tmp_path / "study/valid").read_bytes() == CONTENT
    assert server.request_count == 1


@pytest.mark.parametrize(
    ("file", "reason"), [("corrupt", "checksum"), ("truncated", "Error"), ("absent", "HTTP")]
)
def test_failed_download_leaves_no_file_and_reports_url_and_path(server, tmp_path, file, reason):
    with pytest.raises(DownloadError, match=reason) as error:
        make_source(server).fetch(file)
    assert str(tmp_path / "study" / file) in str(error.value)
    assert make_source(server).url + file in str(error.value)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_modified_file_raises_and_is_preserved(server):
    make_source(server).fetch("valid").write_text("my edits")
    with pytest.raises(DownloadError, match="not the published file"):
        make_source(server).fetch("valid")
    assert make_source(server).get_path("valid").read_text() == "my edits"
