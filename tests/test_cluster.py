"""Real schedulers and worker processes on loopback, and mosaics on a server."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import dask
import distributed
import psutil
import pytest

import geocotton
from geocotton import GeocottonError, compute
from geocotton.progress import listening


def cluster(**options):
    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(
        threads_per_worker=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=loopback, **options
    )


def assert_same(result, expected):
    for layer in ("detections", "cells", "hotspots", "spray_zones"):
        assert getattr(result, layer).equals(getattr(expected, layer))


def test_any_number_of_workers_gives_the_same_layers(mosaic, model, boundary, mapped, tmp_path, monkeypatch):
    assert_same(geocotton.run(mosaic, tmp_path / "a", model=model, boundary=boundary, workers=3), mapped)
    monkeypatch.setattr(compute, "THREADS", 1)
    assert_same(geocotton.run(mosaic, tmp_path / "b", model=model, boundary=boundary), mapped)


def test_a_worker_killed_midway_changes_nothing(mosaic, model, boundary, mapped, tmp_path):
    with cluster(n_workers=2) as workers:

        def kill(_step, done, _total):
            if done == 2:
                psutil.Process(workers.workers[0].pid).kill()

        with listening(kill):
            assert_same(
                geocotton.run(
                    mosaic, tmp_path, model=model, boundary=boundary, scheduler=workers.scheduler_address
                ),
                mapped,
            )
        assert all(finding.ok for finding in geocotton.doctor(scheduler=workers.scheduler_address))


def test_tls_and_a_model_that_only_the_client_has(mosaic, model, boundary, mapped, tmp_path):
    security = distributed.Security.temporary()
    for name, text in (("cert", security.tls_ca_file), ("key", security.tls_client_key)):
        (tmp_path / name).write_text(text)
    files = {"ca-file": "cert", "client.cert": "cert", "client.key": "key"}
    private = tmp_path / "model.onnx"
    private.write_bytes(model.read_bytes())
    with (
        cluster(n_workers=1, security=security) as workers,
        dask.config.set({f"distributed.comm.tls.{key}": str(tmp_path / name) for key, name in files.items()}),
    ):
        assert workers.scheduler_address.startswith("tls://")
        with listening(lambda *_: private.unlink(missing_ok=True)):
            assert_same(
                geocotton.run(
                    mosaic,
                    tmp_path / "out",
                    model=private,
                    boundary=boundary,
                    scheduler=workers.scheduler_address,
                ),
                mapped,
            )


def test_a_worker_that_cannot_read_the_mosaic_says_so(mosaic, model, tmp_path):
    private = tmp_path / "mine.tif"
    private.write_bytes(mosaic.read_bytes())
    with (
        pytest.raises(GeocottonError, match=r"mine\.tif.*every worker"),
        listening(lambda *_: private.unlink(missing_ok=True)),
    ):
        geocotton.detect(private, tmp_path / "out", model=model, workers=1)


@contextmanager
def serving(content):
    class Ranges(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            first, last = map(int, self.headers.get("Range", f"bytes=0-{len(content)}")[6:].split("-"))
            part = content[first : last + 1]
            self.send_response(
                404 if "north.tif" not in self.path else 206 if "Range" in self.headers else 200
            )
            for header in {
                "ETag": "1",
                "Content-Length": len(part),
                "Content-Range": f"bytes {first}-{first + len(part) - 1}/{len(content)}",
            }.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(part if self.command == "GET" else b"")

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("address", ["http://{}/north.tif?signature=s3cret", "s3://bucket/north.tif"])
def test_a_mosaic_on_a_server(address, mosaic, model, boundary, mapped, tmp_path, cli, monkeypatch):
    with serving(mosaic.read_bytes()) as host:
        for key, value in {
            "AWS_S3_ENDPOINT": host,
            "AWS_HTTPS": "NO",
            "AWS_VIRTUAL_HOSTING": "FALSE",
            "AWS_NO_SIGN_REQUEST": "YES",
            "AWS_EC2_METADATA_DISABLED": "true",
        }.items():
            monkeypatch.setenv(key, value)
        done = cli("run", address.format(host), "-o", tmp_path, "--model", model, "--boundary", boundary)
        missing = cli("run", address.format(host).replace("north", "south"), "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    assert geocotton.open_result(tmp_path).cells.equals(geocotton.open_result(mapped.folder).cells)
    assert (missing.returncode, "s3cret" in missing.stderr) == (2, False)
    assert not any(b"s3cret" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
