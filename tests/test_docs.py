"""The docs' examples run as printed, their links resolve, and their listings are complete."""

import re
import shlex
import shutil
from importlib.metadata import version
from pathlib import Path

import pytest
from click.testing import CliRunner

import cogfit
from cogfit.cli.commands import main
from cogfit.datasets.catalog.registry import PUBLIC_DATASETS

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "docs").glob("*.md")),
]


def find_in_file(pattern, path, flags=re.MULTILINE):
    return re.findall(pattern, path.read_text(encoding="utf-8"), flags)


def extract_examples(page):
    """Return (language, code) for each `python` or `console` block."""
    return find_in_file(r"^```(python|console)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def make_page_parameter(page):
    """Mark `page` with the public data sets that its examples name."""
    page_code = "".join(code for _, code in extract_examples(page))
    marks = [pytest.mark.real_data(name) for name in PUBLIC_DATASETS if name in page_code]
    return pytest.param(page, marks=marks, id=page.name)


@pytest.mark.parametrize(
    "page", [make_page_parameter(page) for page in PAGES if extract_examples(page)]
)
def test_examples_run_in_order(page, tmp_path, monkeypatch):
    working_directory = shutil.copytree(ROOT / "docs/examples", tmp_path / "examples")
    monkeypatch.chdir(working_directory)
    monkeypatch.syspath_prepend(working_directory)
    namespace = {"__name__": "example"}
    for language, code in extract_examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for command in re.findall(r"^\$ cogfit (.*)", code.replace("\\\n", " "), re.MULTILINE):
            result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
            assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    targets = find_in_file(r"\]\((?!https?:|#)([^)#]+)", page)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("module", [cogfit, cogfit.models], ids=lambda module: module.__name__)
def test_api_reference_lists_every_public_name(module):
    documented = {
        name
        for page in (ROOT / "docs/api").glob("*.rst")
        for name in find_in_file(r"^\.\. auto\w+:: ([\w.]+)", page)
    }
    expected = {
        f"{module.__name__}.{name}" for name in module.__all__ if callable(getattr(module, name))
    }
    assert expected - documented == set()


def test_architecture_page_names_existing_directories():
    directories = find_in_file(r"`([\w/]+/)`", ROOT / "docs/architecture.md")
    assert directories
    assert [name for name in directories if not (ROOT / name).is_dir()] == []


def test_citation_has_package_version():
    assert find_in_file(r"^version: (.*)", ROOT / "CITATION.cff") == [version("cogfit")]
