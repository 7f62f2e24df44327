"""Runs what the README and the tutorial tell users to type, and checks what they would install."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest
from typer.main import get_command

from foldsearch.cli import app
from foldsearch.library.bundle import Bundle
from foldsearch.library.checkpoint import converted
from tests.conftest import ROOT


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/python.md"])
def test_the_commands_of_a_page(page, run, tmp_path, monkeypatch):
    for folder in ("examples", "tests/data"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    text, names = (ROOT / page).read_text(), {}
    programs = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    commands = re.findall(r"^\$ foldsearch (.*)\n((?:[^$`\n].*\n|\n)*)", text, re.MULTILINE)
    assert commands or programs
    for command, shown in commands:
        printed = run(*shlex.split(command)).out
        # Scores differ in their last digits between CPUs, which can reorder the lesser hits.
        for expected, found in zip(shown.splitlines()[:3], printed.splitlines(), strict=False):
            assert expected.split()[:1] == found.split()[:1]
    for program in programs:
        exec(program, names)


def options(command):
    for child in getattr(command, "commands", {}).values():
        yield from options(child)
    yield from (parameter.opts for parameter in command.params if parameter.opts[0].startswith("-"))


def test_every_option_is_in_the_docs():
    words = set(
        re.findall(r"-[-\w]+", "".join(path.read_text() for path in (ROOT / "docs").glob("*.md")))
    )
    assert [names for names in options(get_command(app)) if words.isdisjoint(names)] == []


def test_a_wheel_searches_from_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT,
        source,
        symlinks=True,
        ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"),
    )
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, source],
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        shipped = {name for name in wheel.namelist() if "dist-info" not in name}
    folders = {"foldsearch": "", "library": "foldsearch/", "features": "foldsearch/"}
    assert shipped == {
        f"{prefix}{path.relative_to(source)}"
        for name, prefix in folders.items()
        for path in (source / name).rglob("*")
        if path.is_file()
    }

    # Even root can't write a cache where a file has its folder's name, so this is as if read-only.
    for package in (tmp_path / "site").rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    settings = os.environ | {
        "FOLDSEARCH_CACHE": str(converted(Bundle.load().checkpoint).parent),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "NUMBA_DEBUG_CACHE": "1",
    }
    program = "import foldsearch.cli as cli; print(cli.__file__); cli.main()"
    command = [sys.executable, "-c", program, "query", ROOT / "examples" / "query.fasta"]
    first, second = (
        subprocess.check_output(command, cwd=tmp_path / "site", env=settings, text=True)
        for _ in range(2)
    )
    assert first.startswith(str(tmp_path / "site")) and "probability" in first
    assert "data saved" in first and "data saved" not in second, "nothing compiles twice"
