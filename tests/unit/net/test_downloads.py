"""Downloads through what lies between a cluster and its mirrors: TLS, proxies and redirects."""

import base64
import gzip
import http.server
import ssl
import subprocess
import threading
from contextlib import contextmanager

import pytest

from nixgen.net import transfer
from nixgen.net.download import DownloadError, download


class _Scripted(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        login = self.headers["Authorization"] or self.headers["Proxy-Authorization"]
        self.server.asked.append((self.path, login))
        self.server.clients.add(self.client_address)
        status, headers, body = self.server.answers.get(self.path, (404, {}, b"no such file"))
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def answering(answers, tls=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Scripted) as server:
        server.answers, server.asked, server.clients = answers, [], set()
        server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_one_connection_serves_many_requests_found_or_not():
    with answering({"/file": (200, {}, b"content")}) as server:
        for _ in range(3):
            assert download(f"{server.url}/file").read_bytes() == b"content"
            with pytest.raises(DownloadError, match="/missing: Not Found"):
                download(f"{server.url}/missing")
    assert (len(server.asked), len(server.clients)) == (6, 1)


def test_an_archive_that_is_served_as_an_encoding_keeps_its_bytes():
    packed = gzip.compress(b"a tar")
    with answering({"/a.tar.gz": (200, {"Content-Encoding": "gzip"}, packed)}) as server:
        assert download(f"{server.url}/a.tar.gz").read_bytes() == packed


def test_a_redirect_takes_the_login_of_the_server_that_it_leads_to(monkeypatch):
    with answering({"/file": (200, {}, b"content")}) as last, answering({}) as between:
        between.answers["/file"] = (302, {"Location": f"{last.url}/file"}, b"")
        with answering({"/file": (302, {"Location": f"{between.url}/file"}, b"")}) as first:
            monkeypatch.setenv("NIXGEN_MIRROR_FIRST", first.url.replace("//", "//a:b@"))
            monkeypatch.setenv("NIXGEN_MIRROR_LAST", last.url.replace("//", "//c:d@"))
            assert download("mirror://first/file").read_bytes() == b"content"
    logins = [login for server in (first, between, last) for _, login in server.asked]
    assert logins == ["Basic YTpi", None, "Basic Yzpk"]


@pytest.mark.parametrize(
    ("start", "login"),
    [("http://", None), ("", None), ("http://a:b#[/@", "a:b#[/"), ("a:%E2%82%AC@", "a:€")],
)
def test_a_proxy_is_used_except_for_the_hosts_in_no_proxy(monkeypatch, start, login):
    with answering({"/file": (200, {}, b"content")}) as inside:
        outside = "http://127.0.0.2:9/file"
        with answering({outside: (302, {"Location": f"{inside.url}/file"}, b"")}) as proxy:
            monkeypatch.setenv("http_proxy", proxy.url.replace("http://", start))
            monkeypatch.setenv("all_proxy", "socks5://127.0.0.1:9")
            monkeypatch.setenv("no_proxy", f"127.0.0.1:{inside.server_port},fd00::/8")
            assert download(outside).read_bytes() == b"content"
    header = login and f"Basic {base64.b64encode(login.encode()).decode()}"
    assert (proxy.asked, inside.asked) == ([(outside, header)], [("/file", None)])


def test_a_mirror_may_be_a_folder_but_no_redirect_leads_to_one(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("content")
    monkeypatch.setenv("NIXGEN_MIRROR_SITE", tmp_path.as_uri())
    assert download("mirror://site/file").read_text() == "content"
    with answering({"/": (302, {"Location": f"{tmp_path.as_uri()}/file"}, b"")}) as server:
        with pytest.raises(DownloadError):
            download(f"{server.url}/")
        assert len(server.asked) == 1


def test_an_error_page_that_is_cut_off_keeps_its_status():
    cut_off = (401, {"Content-Length": 99, "Connection": "close"}, b"log in")
    with answering({"/": cut_off}) as server, pytest.raises(DownloadError, match="Unauthorized"):
        download(f"{server.url}/")


def test_a_closed_port_is_named_in_plain_words():
    with pytest.raises(DownloadError, match=r":9/file: \[Errno 111\] Connection refused"):
        download("http://127.0.0.1:9/file")


def test_a_certificate_counts_once_ssl_cert_file_names_it(tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=tests"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with answering({"/file": (200, {}, b"content")}, tls) as server:
        with pytest.raises(DownloadError, match="certificate verify failed"):
            download(f"{server.url}/file")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SSL_CERT_FILE", str(certificate))
            patch.setattr(transfer, "_shared_connections", transfer._connections)
            assert download(f"{server.url}/file").read_bytes() == b"content"
            with pytest.raises(DownloadError, match="Hostname mismatch"):
                download(f"https://localhost:{server.server_port}/file")
