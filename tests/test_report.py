import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from media import RATE, warble
from seqindex import audio
from seqindex.results import Match
from seqindex_tools.output.findings import match_finding
from seqindex_tools.report import clips, write_report

HTML = "<img src=x onerror=document.title='hacked'><!--<script> $script &amp; \""
FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--autoplay-policy=no-user-gesture-required",
]
PLAY = """
const [audio, done] = [document.querySelectorAll("audio")[arguments[0]], arguments[1]];
audio.muted = true;
audio.play().then(() => {
  const from = audio.currentTime;
  audio.ontimeupdate = () => audio.currentTime > from + 0.05 && done(from);
}, (error) => done(String(error)));
"""


@pytest.fixture(scope="module")
def browser():
    driver = shutil.which("chromedriver")
    if not driver:
        pytest.skip("needs Chromium and chromedriver")
    options = webdriver.ChromeOptions()
    for flag in FLAGS:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Reports matches that start at the given times, and opens the page."""
    query, source = tmp_path / "query.wav", tmp_path / f"{HTML}.wav"
    audio.save(query, warble(2))
    audio.save(source, warble(20))

    def show(starts, before_writing=(), before_opening=(), **options):
        path = np.array([[0, 0], [1, 0.6], [2, 2]])
        notes = {"note": f"</script>{HTML}"}
        matches = [
            Match(str(source), s, s + 2, 0, 2, 0.25, 0.9, notes, path + np.array([0, s])) for s in starts
        ]
        if before_writing:
            source.unlink()
        findings = [match_finding(str(query), match) for match in matches]
        write_report(tmp_path / "report.html", findings, title=HTML, durations={str(source): 20}, **options)
        if before_opening:
            source.unlink()
        browser.get((tmp_path / "report.html").as_uri())

    return show


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def test_a_match_is_drawn_and_plays_though_its_audio_has_moved(browser, show):
    show([5.5, 15], before_opening=True)
    assert find(browser, ".mark")[0].get_attribute("style").startswith("left: 27.5%; width: 10%;")
    assert find(browser, "polyline")[0].get_attribute("points") == "0,2 0.6,1 2,0"
    shades = """return [...document.querySelectorAll("canvas")].map(
        (c) => new Set(c.getContext("2d").getImageData(0, 0, c.width, c.height).data).size)"""
    assert [count > 50 for count in browser.execute_script(shades)] == [True] * 4
    assert browser.execute_async_script(PLAY, 0) == pytest.approx(0, abs=0.3)
    assert browser.execute_async_script(PLAY, 1) == pytest.approx(0, abs=0.3)
    assert not browser.get_log("browser")


def test_html_in_names_and_metadata_stays_text(browser, show):
    show([5])
    assert browser.title == HTML
    assert f"{HTML}.wav" in find(browser, "h2")[0].text
    assert f"note: </script>{HTML}" in find(browser, "article p")[0].text
    assert not find(browser, "img")


def test_audio_that_was_already_gone(browser, show):
    show([5], before_writing=True)
    assert "was not there" in find(browser, ".absent")[0].text
    assert len(find(browser, "audio")) == len(find(browser, "polyline")) == 1


def test_thousands_of_matches_are_paged_and_play_from_their_files(browser, show, tmp_path, monkeypatch):
    monkeypatch.setattr(clips, "BUDGET_SECONDS", 10)
    show(np.linspace(0, 17, 5000))
    assert (tmp_path / "report.html").stat().st_size < 3e6
    assert browser.execute_script("return document.querySelectorAll('.mark').length") == 5000
    assert len(find(browser, "article")) == 20
    browser.execute_script("document.querySelector('.mark:last-child').click()")
    assert find(browser, "#shown")[0].text == "4981\N{EN DASH}5000 of 5000"
    assert len(find(browser, "canvas")) == 40
    assert browser.execute_async_script(PLAY, 39) == pytest.approx(17, abs=0.3)
    find(browser, "#previous")[0].click()
    assert find(browser, "h2")[0].text.startswith("4961.")


def test_a_linked_file_that_moved_says_so(browser, show, monkeypatch):
    monkeypatch.setattr(clips, "BUDGET_SECONDS", 1)
    show([1, 10], before_opening=True)
    WebDriverWait(browser, 20).until(lambda _: "has moved" in find(browser, "article")[1].text)
    assert len(find(browser, "audio")) == 3


def test_no_matches_and_arrays(browser, show):
    show([])
    assert find(browser, "#summary")[0].text == "No matches"
    show([5], is_audio=False)
    assert find(browser, "h2")[0].text.endswith(" at 5")
    assert not find(browser, "audio")


def test_every_query_has_sound_before_any_has_more(monkeypatch):
    monkeypatch.setattr(clips, "BUDGET_SECONDS", 25)
    findings = [
        match_finding(query, Match(f"in-{query}", s, s + 5, 0, 5, 0)) for query in "ab" for s in (0, 10, 20)
    ]
    chosen = {(clip.name, clip.start) for clip in clips.with_sound(findings)}
    assert chosen == {("a", 0), ("b", 0), ("in-a", 0), ("in-b", 0), ("in-a", 10)}


def test_a_spectrogram_has_time_across_and_pitch_upwards():
    time = np.arange(RATE) / RATE
    picture = clips.spectrogram(np.sin(2 * np.pi * np.concatenate([200 * time, 4000 * time])), 64)
    assert picture[:, 16].argmax() > len(picture) / 2 > picture[:, 48].argmax()
    assert not clips.spectrogram(np.zeros(10, np.float32), 64).any()
