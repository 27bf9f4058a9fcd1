"""Each command that the docs tell a reader to type is one that the real command line accepts."""

import re
import shlex
from itertools import groupby, takewhile
from pathlib import PurePath

import pytest
import typer

from softgate.edge.delivery import cli as edge_cli
from softgate.pipelines import cli
from tests.docs.blocks import DOCS, ROOT, blocks_of

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "deploy/README.md", *sorted(DOCS.rglob("*.md"))]
PROGRAMS = ("softgate", "softgate-edge", "make")
_SEPARATORS = {"&&", "||", ";", "|", "&"}


def commands_in(script):
    """Each call of one of `PROGRAMS`, as a list of words. A bare name that is not first is a user or a service."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for _, group in groupby(lexer, _SEPARATORS.__contains__):
            words = list(takewhile(lambda word: word[:1] not in ("<", ">"), group))
            for place, word in enumerate(words):
                first = all(each in ("sudo", "time") or re.match(r"\w+=", each) for each in words[:place])
                if PurePath(word).name in PROGRAMS and (first or PurePath(word).parent.name == "bin"):
                    yield [PurePath(word).name, *words[place + 1 :]]
                    break


def parse(program, *arguments):
    """Raise if the command would be refused. Nothing is run."""
    if program == "make":
        targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
        assert {each for each in arguments if "=" not in each} <= set(targets), "no such target"
    elif program == "softgate-edge":
        edge_cli._parser().parse_args(arguments)
    else:
        command, rest = typer.main.get_command(cli.app), cli._repeat_logs_option(arguments)
        while rest and not rest[0].startswith("-") and hasattr(command, "commands"):
            command = command.commands[rest.pop(0)]
        command.make_context(program, rest)


SHOWN = [
    pytest.param(words, id=f"{block} {' '.join(words[:2])}")
    for block in blocks_of(*PAGES)
    if block.language == "sh"
    for words in commands_in(block.code)
]


@pytest.mark.parametrize("words", SHOWN)
def test_a_command_in_the_docs_is_accepted(words):
    parse(*words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_make_target_in_the_text_exists(page):
    for arguments in re.findall(r"`make ([^`]+)`", page.read_text(encoding="utf-8")):
        parse("make", *arguments.split())


def test_the_commands_are_found():
    assert {each.values[0][0] for each in SHOWN} == set(PROGRAMS)
    script = (
        "cd a && A=1 softgate add 'b c' \\\n d > e  # f\nuseradd softgate\nrun /opt/bin/softgate-edge; make"
    )
    assert list(commands_in(script)) == [["softgate", "add", "b c", "d"], ["softgate-edge"], ["make"]]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("softgate replay", "(?i)missing"),
        ("softgate replay a.csv --page a.html", "--page"),
        ("softgate scene film", "film"),
        ("softgate maintenance answer tired a.csv", "tired"),
        ("softgate-edge status store", "2"),
        ("make manual", "no such target"),
    ],
)
def test_a_wrong_command_is_refused(line, complaint):
    with pytest.raises((Exception, SystemExit), match=complaint):
        parse(*line.split())
