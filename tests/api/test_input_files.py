"""Output never moves or overwrites an input file, and no option of a command is ignored."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import cogfit
from cogfit.analyses.reports.output import MANIFEST, protect_input_files, stage_output_directory
from cogfit.cli.commands import main
from cogfit.cli.output_checks import FIT_TABLES
from cogfit.models import Luce

TRIALS = "evidence_A,evidence_B,response,count\n1,0,A,30\n1,0,B,10\n0,2,A,5\n0,2,B,35\n"
FIT = "fit --model luce"
COMPARE = "compare --model luce --model thurstone"


def run_command(arguments, exit_code=0):
    result = CliRunner().invoke(main, arguments.split(), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("results").mkdir()


@pytest.fixture
def forbid_sampling(monkeypatch):
    for name in ("fit", "cross_validate", "recover"):
        monkeypatch.setattr(cogfit, name, lambda *_, **__: pytest.fail("sampling started"))


@pytest.fixture(scope="module")
def saved_fit(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fit")
    (directory / "trials.csv").write_text(TRIALS)
    fit = cogfit.fit(Luce(), cogfit.read(directory / "trials.csv"), seed=1, progress=False)
    return fit.save(directory / "fit.nc")


@pytest.mark.parametrize(
    ("path", "arguments"),
    [
        ("results/parameters.csv", f"{FIT} results/parameters.csv --out results"),
        ("results/comparison.csv", f"{COMPARE} results/../results/comparison.csv --out results/"),
        ("estimates.csv", "recover estimates.csv --model luce --out ."),
        ("results/trials.csv", f"{FIT} results --out results"),
        ("results/trials.csv", "simulate results --model luce --out results/simulated.csv"),
        ("trials.csv", "simulate trials.csv --model luce --out trials.csv"),
    ],
)
def test_collision_is_rejected_before_sampling(forbid_sampling, path, arguments):
    Path(path).write_text(TRIALS)
    run_command(arguments, exit_code=1)
    assert Path(path).read_text() == TRIALS


@pytest.mark.parametrize(
    ("target", "link"), [("results/priors.csv", "trials.csv"), ("trials.csv", "results/priors.csv")]
)
def test_collision_through_symlink_is_rejected(forbid_sampling, target, link):
    Path(target).write_text(TRIALS)
    Path(link).symlink_to(Path(target).absolute())
    assert "name of a result" in run_command(f"{FIT} {link} --out results", exit_code=1)


def test_collision_with_items_is_rejected(forbid_sampling):
    Path("trials.csv").write_text("left,right,question,response\na,b,more,left\nb,a,less,right\n")
    Path("parameters.csv").write_text("item,magnitude\na,2\nb,1\n")
    arguments = "fit trials.csv --items parameters.csv --model bartlet --out ."
    assert "parameters.csv has the name of a result" in run_command(arguments, exit_code=1)


def test_inputs_listed_as_earlier_results_are_not_moved():
    Path("comparison.csv").write_text(TRIALS)
    Path("plugin.py").write_text("")
    Path(MANIFEST).write_text("comparison.csv\nplugin.py")
    run_command(f"--plugin plugin.py {FIT} comparison.csv --out .")
    assert Path("comparison.csv").read_text() == TRIALS
    assert all(Path(name).exists() for name in ["plugin.py", *FIT_TABLES])


@pytest.mark.parametrize("name", ["luce.nc", "renamed.nc"])
def test_report_leaves_its_fit_in_place(saved_fit, name):
    path = Path(shutil.copy(saved_fit, f"results/{name}"))
    Path("results", MANIFEST).write_text(name)
    inode = path.stat().st_ino
    run_command(f"report {path} --out results")
    assert path.stat().st_ino == inode
    assert {path.name for path in Path("results").rglob("*.nc")} == {name, "luce.nc"}


def test_python_report_leaves_data_file_in_place():
    Path("parameters.csv").write_text(TRIALS)
    cogfit.report(cogfit.fit(Luce(), cogfit.read("parameters.csv"), seed=1, progress=False), ".")
    assert Path("parameters.csv").read_text() == TRIALS
    assert pd.read_csv("parameters_2.csv")["parameter"].tolist() == ["sensitivity"]


def test_later_run_archives_result_that_was_input():
    with stage_output_directory(Path("results")) as staging_directory:
        (staging_directory / "luce.nc").write_text("first")
    with protect_input_files(["results/luce.nc"]), stage_output_directory(Path("results")):
        pass
    assert Path("results/luce.nc").exists()
    with stage_output_directory(Path("results")):
        pass
    assert Path("results/earlier/2/luce.nc").read_text() == "first"


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        ("simulate menus --model luce --labels A,B", 1, "leave out --labels"),
        ("recover comparison --model bartlet --rt-window 0.2 3", 1, "leave out --rt-window"),
        ("simulate example --model luce --design seed=3", 1, "Leave out seed"),
        ("simulate menus --model luce --subjects 2 --design subjects=3", 2, "either --subjects"),
        (f"{COMPARE} example --folds 3", 2, "--folds needs --cross-validate"),
        (f"{FIT} example --fix lapse=0 --fix lapse=0.1", 2, "lapse is given as both"),
        ("fit example --model luce(bias=False) --set bias=True", 1, "'bias' has no effect"),
    ],
)
def test_option_without_effect_is_rejected(forbid_sampling, arguments, exit_code, message):
    assert message in run_command(f"{arguments} --out output", exit_code)


def test_repeated_list_option_accumulates():
    Path("trials.csv").write_text("response,hand,site\nA,left,x\nB,right,y\n")
    assert "Columns not used" not in run_command("check trials.csv --keep hand --keep site")
