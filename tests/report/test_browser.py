"""The page in a real Chromium, with 26 classes and names that are long, non-Latin or look like markup."""

import shutil

import pytest
from factories import make_model
from labelled import ODD_NAMES, labelled_frame, odd_schema

from growboost.report import write_report
from growboost.tables import as_table

CHROMIUM = shutil.which("chromium")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
sync_api = pytest.importorskip("playwright.sync_api")

TEXT_FAULTS = """() => [...document.querySelectorAll("svg")].flatMap(svg => {
    const card = svg.closest(".card").getBoundingClientRect();
    const boxes = [...svg.querySelectorAll("text")].map(text => [text.textContent, text.getBoundingClientRect()]);
    const overlap = (a, b) => a !== b && Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
    return boxes
        .filter(([, a]) => a.left < card.left || a.right > card.right || boxes.some(([, b]) => overlap(a, b)))
        .map(([text]) => text);
})"""


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """The open page, the addresses that it asked for, and its complaints."""
    path = tmp_path_factory.mktemp("report") / "report.html"
    model = make_model(schema=odd_schema(26), members=("grownet", "rgf"))
    write_report(model, as_table(labelled_frame(model, 1500, odd=0.05)[0]), path)
    with sync_api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS).new_page()
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(path.as_uri())
        yield page, requests, complaints


def test_the_page_asks_for_nothing_but_itself(visit):
    page, requests, complaints = visit
    assert (requests, complaints) == ([page.url], [])
    assert page.evaluate("document.compatMode") == "CSS1Compat"


def test_names_stay_text_in_headings_tables_and_charts(visit):
    page, *_ = visit
    assert page.locator("script").count() == 0
    assert page.inner_text("h1") == f"Predicting {ODD_NAMES[0]} y"
    shown = {name.replace("\x1b", "\\x1b").replace("\n", "\\n") for name in ODD_NAMES}
    assert shown <= set(page.locator("td").all_text_contents())
    drawn = page.locator("svg[aria-label='Permutation importance'] text").all_text_contents()
    assert {name for name in shown if len(name) < 40} <= set(drawn)
    assert any(text.startswith("過去十二か月") and "…" in text for text in drawn)


def test_no_text_of_a_chart_leaves_its_card_or_covers_other_text(visit):
    page, *_ = visit
    page.set_viewport_size({"width": 1280, "height": 800})
    assert page.locator("svg").count() >= 15
    assert page.evaluate(TEXT_FAULTS) == []


@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_never_scrolls_sideways(visit, width):
    page, *_ = visit
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
