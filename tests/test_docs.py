"""The manual, held to the product."""

import re
import shlex
import subprocess
import sys

import pytest

from mrjs.job.modifiers import MODIFIERS
from scripts import FIXTURES

ROOT = FIXTURES.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = sorted((ROOT / "jobs").glob("*.js"))
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def text(path):
    return (ROOT / path).read_text(encoding="utf-8")


def mrjs(*words):
    command = [sys.executable, "-m", "mrjs", *words]
    return subprocess.check_output(command, cwd=ROOT, text=True, timeout=60)


def commands_in(path):
    """The `mrjs run` lines of a page's code blocks, or of a script's comments."""
    joined = re.sub(r"\\\n(//)?", " ", text(path))
    lines = re.findall(r"^(?://)? *(?:\$ )?mrjs (run jobs/.*)", joined, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture(scope="module")
def flags():
    listed = re.findall(r"^  (?:-\w[^,]*, )?(--[a-z-]+)", mrjs("run", "--help"), re.MULTILINE)
    return set(listed) - {"--help"}


def test_the_table_of_flags_matches_the_parser(flags):
    rows = re.findall(r"^\| (`-.*?) \|", text("docs/command-line.md"), re.MULTILINE)
    assert set(FLAG.findall(" ".join(rows))) == flags


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_flag_that_a_page_names_exists(page, flags):
    quoted = re.findall(r"`(--[^`]*)`", text(page))
    typed = [" ".join(command) for command in commands_in(page)]
    # What follows a bare "--" is mrjob's.
    own = [re.split(r"(?:^| )-- ", words)[0] for words in quoted + typed]
    assert set(FLAG.findall(" ".join(own))) <= flags | {"--help", "--version"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_modifier_and_example_is_described():
    assert [name for name in MODIFIERS if f"`{name}`" not in text("docs/scripts.md")] == []
    assert [path.name for path in EXAMPLES if path.name not in text("README.md")] == []


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_the_command_in_an_example_s_comment_works(path):
    (command,) = commands_in(path)
    assert mrjs(*command).startswith(('{"key":', '{"_id":'))
