"""The page at `/`, in headless Chromium."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

playwright = pytest.importorskip("playwright.sync_api")
pytest.importorskip("uvicorn")
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not BROWSER, reason="Chromium is not on the PATH")]

MARKUP = "</textarea><script>document.title = 'ran'</script><img src=x> Graphs query"
CLASSES = ("<i>art</i>", "a" * 90, "théorie")


@pytest.fixture(scope="module")
def model(table):
    return replace(table.model, classes=CLASSES)


@pytest.fixture(scope="module")
def address(model, store, tmp_path_factory):
    folder = store(model, tmp_path_factory.mktemp("page") / "papers")
    command = [sys.executable, "-m", "nsl_nodenet", "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", process.stderr.readline())[0]
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=BROWSER)


@pytest.mark.parametrize("width", [1280, 360])
def test_a_pasted_document_gets_its_classes_words_and_references(browser, address, model, width):
    page, fetched, errors = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(address)
    references = "n1\nn2\nhttps://openalex.org/W42\n<b>n3</b>\n10.5555/out\nunknown"
    typed = {"Title Text": MARKUP, "日付": "2024-01-31", "vector": "1, 2, 3, 4", "References": references}
    for label, text in typed.items():
        page.get_by_label(label).fill(text)
    page.get_by_label("open").select_option("yes")
    with page.expect_navigation():
        page.get_by_role("button", name="Classify").click()

    row = {"Title Text": MARKUP, "日付": "2024-01-31", "vector": [1, 2, 3, 4], "open": 1, "refs": references}
    row |= {"class": "", "Tags": "", "naïve": None}
    (expected,) = model.explain([row], links="refs").itertuples()
    assert page.locator("h2").inner_text() == expected.label
    assert f"{expected.confidence:.1%}" in page.locator("#classes tr").first.inner_text()
    assert set(page.locator("#classes td:first-child").all_inner_texts()) == set(CLASSES)
    features = [reason["feature"] for reason in expected.explanation]
    cited = [feature.removeprefix("cites: ") for feature in features if feature.startswith("cites: ")]
    assert cited and page.locator("#references td:first-child").all_inner_texts() == cited
    assert page.locator("#words tr").count() == len(features) - len(cited) > 0
    assert "knows 5 of the 6" in page.locator("#answer").inner_text()

    assert page.get_by_label("Title Text").input_value() == MARKUP
    assert page.title() == "papers" and page.locator("script, img, i, b").count() == 0
    assert {url.partition("#")[0] for url in fetched} == {address} and not errors
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    form, answer = (page.locator(name).bounding_box() for name in ("form", "#answer"))
    assert (answer["x"] > form["x"]) == (width > 800) and 0 <= answer["y"] < 800


@pytest.mark.parametrize(
    ("label", "text", "message"),
    [
        ("日付", "soon", "2024-01-31"),
        ("naïve", "many", "a number"),
        ("vector", "4:1", "all 4 numbers"),
        ("class", "", "Fill in"),
    ],
)
def test_a_field_that_cannot_be_read_is_explained_and_kept(browser, address, label, text, message):
    page = browser.new_page()
    page.goto(address)
    page.get_by_label(label).fill(text)
    page.get_by_role("button", name="Classify").click()
    assert message in page.get_by_role("alert").inner_text()
    assert page.get_by_label(label).input_value() == text
