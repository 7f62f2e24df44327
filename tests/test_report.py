import os
import shutil

import pytest

from tests.conftest import HORSE, SUMO, THIOREDOXIN, UBIQUITIN, fasta, only

webdriver = pytest.importorskip("selenium.webdriver")
from selenium.webdriver.support.wait import WebDriverWait  # noqa: E402

pytestmark = pytest.mark.skipif(
    not shutil.which("chromedriver"), reason="needs Chromium and its driver"
)
HOSTILE = "</script><img/src=x/onerror=document.title='run'>{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = (
        "headless enable-unsafe-swiftshader disable-quic no-first-run disable-background-networking"
    )
    for flag in [
        *flags.split(),
        "disable-component-update",
        "disable-sync",
        *["no-sandbox"] * (os.geteuid() == 0),
    ]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def texts(browser, selector):
    return [
        each.text for each in browser.find_elements("css selector", selector) if each.is_displayed()
    ]


def test_one_query(run, browser, tmp_path):
    query = fasta(tmp_path / "q.fasta", **{f"{HOSTILE} {HOSTILE}": UBIQUITIN + THIOREDOXIN})
    run("query", query, "--html", tmp_path / "report.html")
    browser.get((tmp_path / "report.html").as_uri())

    first, second = texts(browser, ".verdict")
    assert "ubiquitin" in first and "thioredoxin" in second and "Confident" in second
    assert texts(browser, "h1")[0].count(HOSTILE) == 2 and not browser.find_elements(
        "css selector", "img"
    )
    links = " ".join(a.get_attribute("href") for a in browser.find_elements("css selector", "td a"))
    assert "rcsb.org/structure/" in links and "scop.berkeley.edu/sccs=d.15" in links
    assert browser.execute_script("return viewer.selectedAtoms({}).length") > 60

    for _ in range(2):
        browser.find_element("css selector", "th").click()
    assert texts(browser, "td:first-child")[:5] == list("54321")
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_a_batch_has_an_overview(run, browser, small, tmp_path):
    queries = fasta(
        tmp_path / "q.fasta", **{"sumo": SUMO, HOSTILE: only(HORSE).sequence, "peptide": "MKV"}
    )
    run("query", queries, "--library", small.path, "--html", tmp_path / "report.html")
    browser.get((tmp_path / "report.html").as_uri())
    assert texts(browser, "td:first-child") == ["sumo", HOSTILE, "peptide"]

    browser.find_element("id", "filter").send_keys("cytochrome")
    assert texts(browser, "td:first-child") == [HOSTILE]
    browser.find_element("css selector", "tr:not([hidden]) a").click()
    WebDriverWait(browser, 10).until(lambda _: texts(browser, "main .verdict"))
    assert "cytochrome fold" in texts(browser, ".verdict")[0] and texts(browser, "h1")[
        0
    ].startswith(HOSTILE)
    assert browser.get_log("browser") == []
