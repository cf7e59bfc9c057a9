import csv
import html
import re
import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.cbook import is_math_text
from matplotlib.text import Text

import cogfit
from cogfit.cli.commands import main
from cogfit.models import Luce

SPECIAL_LABELS = ["<b>", "=1+1", "$x_$", "_a/b"]


def run_command(*arguments, exit_code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def test_compare_writes_a_self_contained_report(tmp_path):
    output = run_command(
        "compare", "example", "--model", "luce", "--model", "thurstone", "--out", tmp_path
    )
    assert "3,840 simulated choice trials" in output
    table = pd.read_csv(tmp_path / "comparison.csv")
    assert {"model", "elpd_loo", "elpd_waic", "elpd_diff", "diff_se"} <= set(table)
    assert table["elpd_loo"].is_monotonic_decreasing
    assert cogfit.load(tmp_path / "luce.nc").loo().elpd == pytest.approx(
        table.set_index("model")["elpd_loo"]["luce"]
    )
    assert len(pd.read_csv(tmp_path / "comparison_by_subject.csv")) == 12
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    order = [
        page.index(text)
        for text in ("These data are simulated", "Figures", "Tables", "LogNormal", "Methods")
    ]
    assert order == sorted(order)
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', page))


def test_labels_are_escaped_in_html_csv_and_figures(tmp_path):
    rows = cogfit.datasets.load("example").rows
    names = dict(zip("ABCD", SPECIAL_LABELS, strict=True))
    frame = rows.rename(
        columns={f"evidence_{old}": f"evidence_{new}" for old, new in names.items()}
    )
    frame["response"] = rows["response"].map(names)
    frame["options"] = rows["options"].map(lambda menu: "|".join(map(names.get, menu.split("|"))))
    for column in ("subject", "condition", "stimulus"):
        frame[column] = [f"{SPECIAL_LABELS[code % 4]}{code}" for code in rows[column].cat.codes]
    frame.to_csv(tmp_path / "<i>.csv", index=False)
    models = ["--model", "luce(label='$x_$<b>')", "--model", "thurstone(label='=1+1')"]
    settings = ["--set", "bias=true", "--vary", "sensitivity=condition", "--draws", 300]
    run_command("compare", tmp_path / "<i>.csv", *models, *settings, "--out", tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert html.escape("$x_$<b>") in page
    assert "$x_$<b>" not in page
    assert "<i>" not in page
    for path in (tmp_path / "out").glob("*.csv"):
        cells = [
            cell
            for row in csv.reader(path.read_text(encoding="utf-8").splitlines())
            for cell in row
        ]
        assert not [cell for cell in cells if cell.startswith("=")]
    texts = [
        text.get_text()
        for text in cogfit.plot_ppc(cogfit.load(tmp_path / "out/x-b.nc")).findobj(Text)
    ]
    assert r"\$x_\$<b>" in texts
    assert not any(map(is_math_text, texts))


def test_simulate_and_fit_apply_settings(tmp_path):
    file = tmp_path / "simulated.csv"
    run_command(
        "simulate",
        "menus",
        "--model",
        "luce",
        "--pooled",
        "--value",
        "sensitivity=0.9",
        "--subjects",
        8,
        "--out",
        file,
    )
    prior = "sensitivity=Gamma(2, 2)"
    run_command(
        "fit",
        file,
        "--model",
        "luce",
        "--pooled",
        "--prior",
        prior,
        "--fix",
        "lapse=0",
        "--plot-by",
        "lead,subject",
        "--out",
        tmp_path,
    )
    assert (tmp_path / "ppc_accuracy_by_lead_subject.png").exists()
    (estimate,) = pd.read_csv(tmp_path / "parameters.csv").itertuples()
    assert estimate.mean == pytest.approx(0.9, abs=4 * estimate.sd)
    assert pd.read_csv(tmp_path / "priors.csv")["prior"].tolist() == ["Gamma(2, 2)", "fixed at 0"]


@pytest.mark.parametrize(
    "failing_function", ["plots.figures.draw_panels", "reports.document.write_csv"]
)
def test_fits_are_saved_when_the_report_fails(tmp_path, monkeypatch, failing_function):
    fit = cogfit.fit(Luce(), cogfit.datasets.load("example"), progress=False, seed=1)
    monkeypatch.setattr(f"cogfit.analyses.{failing_function}", None)
    with pytest.raises(TypeError):
        cogfit.report(fit, tmp_path)
    assert cogfit.load(tmp_path / "rescued/luce.nc").posterior.equals(fit.posterior)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare wils2000 --model luce --model ratio", "Did you mean 'wills2000'"),
        ("compare example --model luce", "at least two"),
        ("compare example --model luce --model luce", "Two theories are called"),
        ("fit example --model luce --plot-by stimulis", "Did you mean 'stimulus'"),
        ("compare example --model luce --model ratio --plot-by age", "Unknown column 'age'"),
        ("fit example --model lucy", "Did you mean 'luce'"),
        ("fit example --model bartlet", "theory of comparison trials"),
        ("fit example --model luce --set noise=gumbel", "Unknown option 'noise'"),
        ("fit example --model luce --column subject=id", "takes no reading option"),
        ("fit absent.csv --model luce", "does not exist"),
    ],
)
def test_invalid_input_prints_an_error_message(tmp_path, arguments, message):
    assert message in run_command(*arguments.split(), "--out", tmp_path, exit_code=1)


def test_informational_commands_print_their_listings():
    assert "Terms: No licence is stated" in run_command("datasets")
    assert "thurstone" in run_command("models")
    assert "fixed at 0.65" in run_command("models", "wta")
    assert "1,920 simulated" in run_command("check", "example", "--where", "condition=two options")


def test_help_imports_no_analysis_or_numerical_library():
    code = """
import sys
from cogfit.cli.commands import main
for arguments in (["--help"], ["reproduce", "--help"]):
    main(arguments, standalone_mode=False)
assert not {"numpy", "cogfit.analyses"} & set(sys.modules)
"""
    assert "wills2000" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_version_matches_the_package_metadata():
    assert cogfit.__version__ == version("cogfit")
    assert cogfit.__version__ in run_command("--version")
