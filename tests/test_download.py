import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from foldsearch.catalogue import RELEASES
from tests.conftest import PROTEASE
from tests.test_readers import archive

STRUCTURE = gzip.decompress(PROTEASE.read_bytes())
SCOPE = (
    "pdbstyle-2.08/hp/d1hpva_.ent",
    "# dir.cla\nd1hpva_\t1hpv\tA:\tb.50.1.1\t1\tcl=1\nd9zzza_\t9zzz\tA:\ta.1.1.1\t2\tcl=2\n",
    "# dir.des\n1\tcf\tb.50\t-\tMade-up name\n",
    ("d1hpva_", "b.50.1.1"),
)
CATH = (
    "dompdb/1hpvA00",
    "# list\n1hpvA00     2    40    70    10     1     1     1     1     1    99 1.900\n",
    "# names\n2.40.70    1hpvA00    :Made-up name\n",
    ("1hpvA00", "2.40.70.10.1"),
)


class Site(BaseHTTPRequestHandler):
    """Serves ranges, and breaks off the first answer for each large file."""

    def do_GET(self):
        if (data := self.server.files.get(self.path[1:])) is None:
            return self.send_error(404)
        resumed = self.headers["If-Range"] == self.server.version
        start = int(self.headers["Range"][6:-1]) if resumed else 0
        self.send_response(206 if resumed else 200)
        self.send_header("Content-Length", len(data) - start)
        self.send_header("ETag", self.server.version)
        self.end_headers()
        breaking = len(data) > 5000 and not self.server.starts
        self.server.starts += [start] * (len(data) > 5000)
        self.wfile.write(data[start : 5000 if breaking else None])

    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize(
    ("name", "content", "changed"),
    [("scope40", SCOPE, False), ("scope95", SCOPE, True), ("cath-s40", CATH, False)],
)
def test_a_download_resumes_and_gets_a_name(run, tmp_path, name, content, changed):
    member, labels, names, expected = content
    release, packed = RELEASES[name], archive(tmp_path / "a.tgz", {member: STRUCTURE}).read_bytes()
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.files = {
            release.structures: packed,
            release.labels: labels.encode(),
            release.names: names.encode(),
        }
        server.starts, server.version = [], '"1"'
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = ("download", name, "--mirror", f"http://127.0.0.1:{server.server_port}")
        run(*command, status=1).refused("again to resume")
        server.version = '"2"' if changed else '"1"'
        run(*command)
        run(*command, status=1).refused("--force")
        server.shutdown()
    assert server.starts == [0, 0 if changed else 4999]
    row = (
        run("query", PROTEASE, "--library", name, "--format", "tsv").out.splitlines()[1].split("\t")
    )
    assert row[2:5] == [*expected, "Made-up name"]
