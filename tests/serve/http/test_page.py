"""The OpenAPI page in a real Chromium."""

import shutil

import pytest
from factories import make_model, make_schema
from servers import HOST, serving

from growboost.export import graph_bytes
from growboost.models import Column
from growboost.serve import Predictor

CHROMIUM = shutil.which("chromium")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = "<img src=x>"

sync_api = pytest.importorskip("playwright.sync_api")


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
def test_the_page_scores_its_example_with_no_other_host():
    model = make_model(schema=make_schema("binary", numeric=(Column(MARKUP, "number", usual=(0, 1)),)))
    with serving(Predictor(graph_bytes(model)), MARKUP) as server, sync_api.sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS).new_page(), []
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(home := f"http://{HOST}:{server.port}/")
        page.get_by_text("/predict", exact=True).click()
        page.get_by_role("button", name="Execute").click()
        assert "probability_yes" in page.inner_text(".live-responses-table")
        assert page.inner_text(".info .title").startswith(MARKUP)
        assert page.locator("img").count() == 0
    assert all(url.startswith((home, "data:", "blob:")) for url in requests)
