"""The manual's examples run, its long commands parse, and its links lead somewhere."""

import re
import shlex
import shutil

import pytest
import typer
from helpers import ROOT

from civa_app.cli import app

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page, tmp_path, monkeypatch):
    text, command = page.read_text(), typer.main.get_command(app)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, {"__name__": "manual"})
        for line in re.findall(r"^(?:scripts/)?civa (\w.*)", block, re.MULTILINE):
            name, *words = shlex.split(line, comments=True)
            if language == "sh":
                assert not app([name, *words], standalone_mode=False), line
            else:
                command.commands[name].make_context(name, words)
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
