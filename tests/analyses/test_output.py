import subprocess
import sys
from pathlib import Path

import pytest

from cogfit import InputError
from cogfit.analyses.reports.output import stage_output_directory
from cogfit.analyses.reports.saving import make_file_names


def read_visible_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    texts = {path.relative_to(directory).as_posix(): path.read_text() for path in paths}
    return {name: text for name, text in texts.items() if "/." not in f"/{name}"}


def test_rerun_archives_existing_results(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "report.html").write_text("also mine")
    for run in ("luce", "wta"):
        with stage_output_directory(tmp_path) as staging_directory:
            (staging_directory / "report.html").write_text(run)
            (staging_directory / f"{run}.nc").write_text(run)
    assert read_visible_files(tmp_path) == {
        "notes.txt": "mine",
        "earlier/1/report.html": "also mine",
        "earlier/2/report.html": "luce",
        "earlier/2/luce.nc": "luce",
        "report.html": "wta",
        "wta.nc": "wta",
    }


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")
@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("os.kill(os.getpid(), 9)", ""),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))", "Earlier results are intact"),
    ],
    ids=["killed", "disk full"],
)
def test_failed_run_preserves_earlier_results(tmp_path, failure, message):
    (tmp_path / "report.html").write_text("earlier")
    code = f"""
import os, pathlib, resource, sys
from cogfit.analyses.reports.output import stage_output_directory
with stage_output_directory(pathlib.Path(sys.argv[1])) as staging_directory:
    (staging_directory / "report.html").write_text("new")
    {failure}
    (staging_directory / "fit.nc").write_text("x" * 9999)
"""
    run = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True)
    assert run.returncode
    assert message in run.stderr
    assert read_visible_files(tmp_path) == {"report.html": "earlier"}


def test_locked_file_rolls_back_archiving(tmp_path, monkeypatch):
    earlier = dict.fromkeys(["a.csv", "b.csv", "c.csv"], "earlier")
    original_replace = Path.replace
    for name in earlier:
        (tmp_path / name).write_text("earlier")

    def replace_unless_locked(path, target):
        if path.parent == tmp_path and len(list(tmp_path.glob("*.csv"))) == 1:
            raise PermissionError("in use")
        return original_replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    with (
        pytest.raises(InputError, match="close its files"),
        stage_output_directory(tmp_path) as staging_directory,
    ):
        for name in earlier:
            (staging_directory / name).write_text("new")
    assert read_visible_files(tmp_path) == earlier


def test_file_names_are_safe_and_distinct():
    assert make_file_names(["../Luce", "luce", "con", "<>"]) == ["luce", "luce_2", "con_3", "fit"]
