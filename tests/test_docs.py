"""The examples in the manual run, its links lead somewhere, and its reference leaves nothing out."""

import dataclasses
import io
import re
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import seqindex
from seqindex import audio, plugin
from seqindex_tools.cli import COMMANDS, main
from sounds import join, music

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run_without_a_warning(page, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    Path("recordings").mkdir()
    audio.save("jingle.mp3", np.array(music(1, 5)))
    for seed, day in enumerate(["monday", "tuesday"], 2):
        audio.save(f"recordings/{day}.wav", join(music(seed, 10), music(1, 5), music(10 * seed, 5)))
    names = {"__name__": __name__}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert not [record.message for record in caplog.records if record.name.startswith("seqindex")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def code_words(text):
    return set(re.findall(r"[\w-]+", " ".join(re.findall("`(.*?)`", text))))


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text()
    methods = [name for name in dir(seqindex.Index) if not name.startswith("_")]
    assert {*seqindex.__all__, *plugin.__all__, *methods} <= code_words(page)
    for name in seqindex.__all__:
        if dataclasses.is_dataclass(record := getattr(seqindex, name)):
            [row] = re.findall(rf"^\| \[?`{name}`.*", page, re.M)
            assert set(record.__annotations__) <= code_words(row)


OPTION = r"(?<![\w-])(--[a-z-]+|-k)\b"


@cache
def options_of(command):
    with redirect_stdout(io.StringIO()) as help:
        main([command, "--help"])
    options = set(re.findall(OPTION, help.getvalue()))
    assert "--help" in options
    return options - {"--help"}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_command_line_page_has_every_option(command):
    assert {command, *options_of(command)} <= code_words((ROOT / "docs/command-line.md").read_text())


def test_shell_examples_use_commands_and_options_that_exist():
    shell = re.sub("#.*", "", "".join(block for page in PAGES for block in blocks(page, "sh")))
    examples = re.findall(r"\bseqindex ([a-z]+)([^|&\n]*)", shell)
    assert examples
    for command, arguments in examples:
        assert command in COMMANDS
        assert set(re.findall(OPTION, arguments)) <= options_of(command)


def test_the_rerankers_in_the_manual_take_the_options_that_it_gives_them():
    names = "|".join(each.name for each in seqindex.rerankers())
    typed = {each for page in PAGES for each in re.findall(rf"\b(?:{names}):\w+=[\w=.,-]+", page.read_text())}
    assert typed
    for each in typed:
        assert isinstance(seqindex.reranker(each), plugin.Reranker)
