"""The report and the server's page, as a user works them in Chromium and in Firefox."""

import os
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys

import seqindex
from browsers import Page, start_chromium, start_firefox
from seqindex import Airing, Failure, Match, Occurrence, Repeat, audio
from seqindex_tools.output.results import Search, airing_row, match_row, repeat_rows
from seqindex_tools.report import excerpts
from seqindex_tools.report.offline import write_report
from sounds import RATE, cut, join, music

HTML = "<img src=x onerror=document.title='hacked'><!--<script> $script &amp; \""
ODD_NAME = os.fsdecode(HTML.encode() + b"\xe9.wav")
JINGLE = music(9, 3)
TOKEN = "a-token-for-the-page-0123456789"


@pytest.fixture(scope="module", params=[start_chromium, start_firefox], ids=["chromium", "firefox"])
def page(request):
    with request.param() as driver:
        driver.set_window_size(1200, 900)
        yield Page(driver)


class Studio:
    """Two recordings of one name that hold the jingle, a clip with an odd name, and an index of them."""

    def __init__(self, folder):
        self.folder = folder
        self.monday = self._save("monday/day.wav", join(music(1, 5), JINGLE, music(2, 22)))
        self.tuesday = self._save("tuesday/day.wav", join(music(3, 12), JINGLE, music(4, 5)))
        self.odd = self._save(ODD_NAME, music(5, 4))
        self.jingle = self._save("jingle.wav", JINGLE)
        self.index = seqindex.create(folder / "a.idx")
        self.index.add([self.monday, self.tuesday, self.odd], metadata={"note": f"</script>{HTML}"})

    def _save(self, name, samples):
        (path := self.folder / name).parent.mkdir(exist_ok=True)
        audio.save(path, samples)
        return str(path)

    def found(self, start, confidence=1.0, source=None, seconds=3):
        path = np.array([[0, start], [1, start + 0.5], [seconds, start + seconds]])
        match = Match(source or self.monday, start, start + seconds, 0, seconds, 0.25, confidence, {}, path)
        return match_row(self.jingle, match)


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    studio = Studio(tmp_path_factory.mktemp("studio"))
    with studio.index:
        yield studio


@pytest.fixture
def show(page, studio, tmp_path):
    """Writes a report of the given rows, and opens it."""

    def show(rows, command="find", inputs=None, index=studio.index, **details):
        inputs = [studio.jingle] if inputs is None else inputs
        search = Search(command, inputs=inputs, rows=rows, **{"finished": set(inputs)} | details)
        write_report(tmp_path / "report.html", index, search)
        page.open((tmp_path / "report.html").as_uri())

    return show


def test_the_page_opens_with_the_answer(page, show, studio):
    rows = [studio.found(5), studio.found(12, 0.8, studio.tuesday)]
    failures = [Failure("gone.wav", "gone.wav: No such file")]
    show(
        rows,
        inputs=[studio.jingle, studio.odd, "gone.wav"],
        failures=failures,
        settings={"min_confidence": 0.7},
    )
    assert page.texts("h1") == [page.driver.title] == ["2 matches of 2 clips"]
    assert page.texts("#groups tbody tr") == ["jingle.wav 2 1 2", rf"{HTML}\xe9.wav 0 0 0"]
    assert "Searched 3 recordings (54.0 s)" in page.texts(".answer")[0]
    assert "confidence at least 0.7" in page.texts(".answer")[0]
    page.click("#order-count")
    page.until(lambda: page.texts("#groups tbody tr")[1].startswith("jingle"))
    assert page.texts(".error li") == ["gone.wav: No such file"]
    assert page.texts(".timeline .name") == ["monday/day.wav", "tuesday/day.wav"]
    assert f"note: </script>{HTML}" in page.texts("article")[0]
    assert not page.all("img")


def test_no_match_is_told_from_a_failure(page, show):
    show([])
    assert page.texts("h1") == ["No matches of jingle.wav"]
    show([], inputs=["gone.wav"], finished=set(), failures=[Failure("gone.wav", "gone.wav: No such file")])
    assert page.texts("h1") == ["The search failed"]


def test_a_match_is_drawn_and_plays(page, show, studio):
    show([studio.found(5)])
    assert page.one("polyline").get_attribute("points") == "0,3 0.5,2 3,0"
    page.until(lambda: len(page.all("canvas")) == 2)
    assert page.hears(".found .play") == pytest.approx(0, abs=0.2)
    assert page.hears(".found .picture") == pytest.approx(1.5, abs=0.2)
    page.until(lambda: not page.all(".play[aria-pressed=true]"))


def test_a_spectrogram_has_time_across_and_pitch_upwards(page, show):
    show([])
    time = np.arange(RATE // 2) / RATE
    samples = np.sin(2 * np.pi * join(300 * time, 3000 * time))
    script = """const canvas = spectrogram(Float32Array.from(arguments[0]), 0, arguments[0].length);
        return [80, 240].map((x) => [...canvas.getContext("2d").getImageData(x, 0, 1, canvas.height).data])"""
    brightness = np.reshape(page.run(script, samples.round(4).tolist()), (2, 80, 4)).sum(axis=2)
    hertz = np.geomspace(5500, 80, 80)[brightness.argmax(axis=1)]
    assert hertz == pytest.approx([300, 3000], rel=0.12)


def test_airings_show_the_time_of_day_and_what_was_missing(page, show, studio):
    def aired(start, **verdict):
        time = datetime.fromisoformat("2027-03-01T06:00:00+09:00") + timedelta(seconds=start)
        return airing_row("-", Airing(studio.odd, 0, 4, start, start + 4, 0.1, 1.0, time=time, **verdict))

    rows = [aired(600, complete=True, tempo=1.04), aired(3000, share=0.5, missing=((1, 3),))]
    show(rows, "monitor", ["-", studio.tuesday], durations={"-": 3600}, finished={studio.tuesday})
    assert page.texts("#groups tbody tr")[0].endswith("2 1 1 2027-03-01 06:10:00 2027-03-01 06:50:00")
    assert page.texts("#groups tbody tr")[1:] == ["monday/day.wav 0 0 0", "tuesday/day.wav 0 0 0"]
    assert page.texts(".warning") == ["Stopped before the end of standard input."]
    live, file = page.texts(".timeline")
    assert "2 airings · from 2027-03-01 06:00:00 · 1:00:00 long 06:00 06:05" in live
    assert "0 airings · 0:20 long" in file
    track, mark = page.one(".track").rect, page.all(".mark")[1].rect
    assert (mark["x"] + mark["width"] / 2 - track["x"]) / track["width"] == pytest.approx(
        3002 / 3600, abs=0.003
    )
    assert "tempo +4%" in page.texts("article")[0]
    assert page.texts(".doubtful .missing") == ["Missing 0:01.0\N{EN DASH}0:03.0 of 0:04.0"]
    assert page.one(".doubtful .picture .gap").get_attribute("style") == "left: 25%; width: 50%;"
    page.says(".found .note", "not a file that can be read again")


def test_sorting_filtering_back_reload_and_links(page, show, studio):
    show(
        [
            studio.found(1, 0.95),
            studio.found(9, 0.6),
            studio.found(20, seconds=1),
            studio.found(3, 1, studio.tuesday),
        ]
    )

    def expect(*starts):
        page.until(
            lambda: [title.split()[-1] for title in page.texts("h3")] == [f"0:{s:02}.0" for s in starts]
        )

    expect(3, 1, 20, 9)
    assert page.texts("article .badge") == ["partial", "weak"]
    page.choose("#sort", "time")
    expect(1, 9, 20, 3)
    page.choose("#show", "doubtful")
    expect(9, 20)
    page.driver.refresh()
    expect(9, 20)
    page.driver.back()
    expect(1, 9, 20, 3)
    page.one("#text").send_keys("TUESDAY")
    expect(3)
    page.open(page.one("h3 a").get_attribute("href"))
    assert page.driver.switch_to.active_element.get_attribute("id") == "match-4"


def test_overlapping_marks_can_each_be_reached(page, show, studio):
    show([studio.found(10 + step / 10, 0.95 + step / 100) for step in range(5)])
    marks = sorted(page.all(".mark"), key=lambda mark: mark.rect["y"])
    assert [mark.get_attribute("title")[-5:] for mark in marks] == ["0.990", "0.980", "0.970"]
    assert np.diff([mark.rect["y"] for mark in marks]) == pytest.approx(marks[0].rect["height"], abs=0.1)
    page.run("arguments[0].focus()", page.one(".timeline .name"))
    ActionChains(page.driver).send_keys(Keys.TAB, Keys.ENTER).perform()
    page.until(lambda: page.driver.switch_to.active_element.get_attribute("id") == "match-3")
    assert page.texts(".crowd") == ["+2"]
    page.click(".crowd")
    page.says(".status", "5 of 5 matches")
    assert len(page.all("article")) == 5


def test_thousands_of_matches_are_paged_and_say_that_sound_is_left_out(
    page, show, studio, tmp_path, monkeypatch
):
    monkeypatch.setattr(excerpts, "BUDGET_SECONDS", 10)
    show([studio.found(start) for start in np.linspace(0, 25, 5000)])
    assert (tmp_path / "report.html").stat().st_size < 2e6
    assert page.run("return document.querySelectorAll('*').length") < 2000
    page.open(f"{page.driver.current_url}#match=5000")
    assert page.texts(".bar .pager span") == ["4,981\N{EN DASH}5,000 of 5,000"]
    assert "Left out to keep the page small" in page.texts("#match-5000 .found")[0]
    assert page.hears("#match-5000 .found .play") == pytest.approx(25, abs=0.2)
    page.click("#page-previous")
    page.says(".bar", "4,961")


def test_sound_that_is_cut_short_or_has_changed_says_so(page, show, studio, tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "MAX_EXCERPT_SECONDS", 2)
    audio.save(today := tmp_path / "today.wav", music(1, 5))
    with seqindex.create(tmp_path / "b.idx") as index:
        index.add(today)
        audio.save(today, music(2, 5))
        show([studio.found(1, source=str(today))], index=index)
    page.says(".found .note", "No sound: the file has changed since it was indexed.")
    assert page.texts(".note")[0] == "Cut short: these are the first 2.0 s."
    assert "today.wav" in page.texts(".warning")[0]


def test_repeats_are_shown_by_group_against_a_typical_occurrence(page, show, studio):
    spans = [Occurrence(studio.monday, start, end) for start, end in [(0, 5), (10, 13), (20, 22.9)]]
    show(
        [*repeat_rows(1, Repeat(3, tuple(spans))), *repeat_rows(2, Repeat(3, tuple(spans[1:])))],
        "repeats",
        [],
    )
    assert page.texts("h1") == ["2 groups of repeats, 5 occurrences"]
    page.click("#group-1")
    page.says(".status", "3 of 5")
    assert page.texts("article .badge") == ["longer", "typical"]
    assert page.texts("figcaption")[0] == "Typical: day.wav 0:10.0\N{EN DASH}0:13.0"


def test_similar_leaves_out_the_query_and_plays_down_the_list(page, show, studio):
    sources = [studio.odd, studio.monday, studio.tuesday]
    rows = [
        match_row(studio.odd, Match(source, 0, 4, 0, 4, rank / 10)) for rank, source in enumerate(sources)
    ]
    show(rows, "similar", [studio.odd])
    assert page.texts("h3") == ["monday/day.wav", "tuesday/day.wav"]
    for number in (1, 2):
        page.hears("#play-next")
        assert page.one("article[aria-current]").get_attribute("id") == f"match-{number}"


def test_arrays_have_positions_and_no_sound(page, show, tmp_path):
    with seqindex.create(tmp_path / "raw.idx", features="raw") as index:
        index.add_array("walk", np.arange(1000.0)[:, None])
        show(
            [match_row("steps.npy", Match("walk", 300, 380, 0, 80, 0.5))],
            inputs=["steps.npy"],
            index=index,
        )
    assert page.texts("h3") == ["steps.npy in walk at 300"]
    assert page.texts(".tick")[:3] == ["0", "100", "200"]
    assert not page.all(".play")


def test_nothing_is_wider_than_a_phone(page, show, studio, tmp_path):
    show([studio.found(0, 0.6, studio.odd, seconds=2)] * 30, inputs=[studio.jingle, studio.odd])
    # Neither browser makes its window this narrow.
    (tmp_path / "phone.html").write_text(
        '<iframe src="report.html#recording=x" width="340" height="700"></iframe>'
    )
    page.open((tmp_path / "phone.html").as_uri())
    page.driver.switch_to.frame(0)
    page.click(".chip")
    page.one("article")
    assert page.run("return document.documentElement.scrollWidth") <= 340


@pytest.fixture(scope="module")
def server(studio):
    from serving import serving

    with serving(studio.index.path, "--workers", 1, token=TOKEN) as client:
        yield str(client.base_url).rstrip("/")


def test_searching_with_a_file_and_asking_for_more(page, server, studio):
    page.open(server)
    page.one("#token").send_keys(TOKEN, Keys.ENTER)
    page.one("#file").send_keys(studio.jingle)
    page.says("h1", "2 matches of jingle.wav")
    assert [text.split(" · ")[1][:9] for text in page.texts(".timeline header")] == ["0:30 long", "0:20 long"]
    page.hears(".play")
    page.hears(".found .play")
    page.click("h3 a")
    link = page.driver.current_url
    page.driver.refresh()
    page.one("article[aria-current]")
    page.click(".actions a:last-child")
    page.says(".answer", "The query itself is left out")
    page.hears("#play-next")
    page.driver.back()
    page.says("h1", "2 matches")
    page.open(link.replace("upload=", "upload=0"))
    page.until(lambda: page.texts("h1") == ["day.wav"])
    assert round(float(page.one("#start").get_attribute("value"))) in (5, 12)


def test_dropping_and_recording(page, server, studio):
    page.open(f"{server}/#token={TOKEN}")
    page.one("#file")
    assert TOKEN not in page.driver.current_url
    drop = """const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(arguments[0])], arguments[1]));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }))"""
    page.run(drop, list(b"not sound"), "notes.txt")
    page.says(".error", "notes.txt: not audio")
    audio.save(clip := Path(studio.folder, "clip.mp3"), cut(music(2, 22), 3, 6))
    page.run(drop, list(clip.read_bytes()), HTML)
    page.says("h1", f"1 match of {HTML}")
    page.click("#record")
    page.says("#record", "0:01")
    page.click("#record")
    page.says("h1", "of your recording")


def test_browsing_the_library(page, server):
    page.open(f"{server}/#view=library&token={TOKEN}")
    page.says("h1", "3 sources")
    page.one("#contains").send_keys("onerror")
    page.says("h1", "1 source")
    page.click("#sources a")
    page.says("h1", rf"{HTML}\xe9.wav")
    page.hears(".play")
    page.click(".panel .controls a")
    page.says("h1", "No matches")
    assert not page.all("img")
