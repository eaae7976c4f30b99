"""The page of `joblock report` in Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from harness import estate
from harness.fronts import joblock

pytestmark = pytest.mark.slow

DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 360, "height": 740}
# The lowest ratio, by WCAG's formula, of any text's brightness to that of the page or a panel.
LEAST_CONTRAST = """() => {
    const linear = (byte) => byte <= 10 ? byte / 3294.6 : ((byte / 255 + 0.055) / 1.055) ** 2.4;
    const light = (colour) => {
        const [red, green, blue] = colour.match(/\\d+/g).map(linear);
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
    };
    const styles = (selector) => [...document.querySelectorAll(selector)].map((it) => getComputedStyle(it));
    const backs = styles("body, .panel").map((style) => light(style.backgroundColor));
    const inks = new Set(styles("body *:not(svg *)").map((style) => light(style.color)));
    return Math.min(...[...inks].flatMap((ink) => backs.map((it) => Math.max(ink / it, it / ink))));
}"""  # noqa: E501


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_report(browser, directory, scratch):
    """The page must ask for nothing but itself, and the browser must have no complaint."""
    file, requests, complaints = scratch / "report.html", set(), []

    def open_it(**how):
        assert joblock("report", "--store", directory, "--output", file).returncode == 0
        page = browser.new_page(**how)
        page.on("request", lambda request: requests.add(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(file.as_uri())
        assert page.locator("script").count() == 0
        return page

    yield open_it
    for context in browser.contexts:
        context.close()
    assert (requests, complaints) == ({file.as_uri()}, [])


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("jobs", [0, 25, 100])
def test_trouble_is_on_the_first_screen_and_nothing_scrolls_sideways(open_report, directory, jobs):
    estate.fill(directory, jobs)
    page = open_report()
    for screen in (DESKTOP, PHONE):
        page.set_viewport_size(screen)
        assert fits(page)
        for cell in ("h1", ".state", ".since", ".host") if jobs else ("h1", "pre"):
            box = page.locator(cell).first.bounding_box()
            assert box["y"] + box["height"] < screen["height"], cell


def test_both_schemes_can_be_read_and_print_is_light(open_report, directory):
    estate.fill(directory)
    page, backgrounds = open_report(), []
    for media, scheme in [("screen", "light"), ("screen", "dark"), ("print", "dark")]:
        page.emulate_media(media=media, color_scheme=scheme)
        assert page.evaluate(LEAST_CONTRAST) >= 4.5
        backgrounds.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert backgrounds == ["rgb(246, 247, 249)", "rgb(16, 20, 26)", "rgb(255, 255, 255)"]


def test_folded_rows_open_without_a_script_and_in_print(open_report, directory):
    estate.fill(directory, 55)
    page = open_report(java_script_enabled=False)
    last = page.locator("#timeline tbody tr").last
    assert not last.is_visible()
    page.locator("#timeline summary").click()
    assert last.is_visible()

    page = open_report()
    page.emulate_media(media="print")
    assert page.locator("#timeline tbody tr").last.evaluate("row => row.checkVisibility()")


def test_names_and_reasons_stay_text(open_report, ask):
    names = ["<script>alert(1)</script>", "\"'><img src=x>&amp;", "</title></svg>", "w" * 500]
    for name in names:
        ask("run", name, "--schedule", "@daily", "--", "false")
    ask("pause", "--all", "--reason", "<i>now</i>\u202e")
    page = open_report(viewport=PHONE)
    assert sorted(page.locator(".what b").all_inner_texts()) == sorted(names)
    assert page.locator("#timeline tbody tr").filter(has_text="1 failed").count() == len(names)
    assert r"(<i>now</i>\u{202e})" in page.locator(".remarks").inner_text()
    assert page.locator("img, i").count() == 0
    assert fits(page)
