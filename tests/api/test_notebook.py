"""What a notebook shows, in a real kernel."""

import os

import nbformat
import pytest
from nbclient import NotebookClient

SETUP = """
import matplotlib.pyplot as plt
import cogfit
from cogfit.models import Luce

data = cogfit.datasets.load("example")
theories = [Luce(pooled=True), Luce(pooled=True, bias=True)]
fits = [cogfit.fit(theory, data, seed=1, draws=300, progress=False) for theory in theories]
comparison = cogfit.compare(fits, progress=False)
"""
CONCEPT_SETUP = """
import pandas as pd
from cogfit.analyses.concepts import beliefs
from cogfit.models import Search, SimpleBoolean

objects = pd.DataFrame({"set": range(1, 9), "feature_hue": ["red", "blue"] * 4})
objects = objects.assign(concept="red", object=1, label=["yes", "no"] * 4)
search = Search(combinations=5000, steps=0, hypotheses=16, doublings=1)
learner = SimpleBoolean(search=search).learner(cogfit.read(objects, design=True))
rules = pd.DataFrame({"type": "bool", "rule": ["and", "or"], "unfitted": 0.5})
rules = rules.assign(mean=[0.7, 0.3], lower=[0.6, 0.2], upper=[0.8, 0.4])
"""


@pytest.fixture(scope="module")
def run_cell(tmp_path_factory):
    """A function that runs one cell in a kernel that has run `SETUP`, and returns its outputs."""
    notebook = nbformat.v4.new_notebook()
    resources = {"metadata": {"path": str(tmp_path_factory.mktemp("notebook"))}}
    client = NotebookClient(notebook, timeout=600, kernel_name="python3", resources=resources)
    # The command line sets MPLBACKEND, which would replace the kernel's inline backend.
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}

    def execute_source(source):
        notebook.cells.append(nbformat.v4.new_code_cell(source))
        return client.execute_cell(notebook.cells[-1], len(notebook.cells) - 1).outputs

    with client.setup_kernel(env=environment):
        execute_source(SETUP)
        yield execute_source


def count_images(outputs):
    return sum("image/png" in output.get("data", {}) for output in outputs)


@pytest.mark.parametrize(
    "source",
    [
        # As the kernel's first figure, this one loads the backend.
        "figure = cogfit.plot_compare(comparison)",
        "plt.plot([1, 2]);",
        "cogfit.plot_compare(comparison)",
        "cogfit.plot_ppc(fits)",
        "cogfit.plot_ppc(fits, 'subject')",
        "cogfit.plot_prior(theories, data)",
        "figure = cogfit.plot_ppc(fits)",
        "cogfit.plot_ppc(fits)\nplt.show()",
        "figure = cogfit.plot_ppc(fits)\nfigure.savefig('figure.png')\nfigure",
    ],
)
def test_plot_shows_one_image(run_cell, source):
    assert count_images(run_cell(source)) == 1


def test_belief_plots_show_one_image(run_cell):
    run_cell(CONCEPT_SETUP)
    assert count_images(run_cell("beliefs.plot_hypotheses(learner)")) == 1
    assert count_images(run_cell("beliefs.plot_grammar(rules)")) == 1


def test_plots_in_loop_show_one_image_each(run_cell):
    assert count_images(run_cell("for fit in fits:\n    cogfit.plot_ppc(fit)")) == 2


def test_report_shows_no_image(run_cell):
    assert count_images(run_cell("cogfit.report(comparison, 'results')")) == 0


@pytest.mark.parametrize("source", ["comparison", "comparison.round(1)"])
def test_comparison_shows_its_conclusion(run_cell, source):
    (output,) = run_cell(source)
    for media_type in ("text/html", "text/plain"):
        assert "Uncertainty is taken over 12 subjects" in output["data"][media_type]
        assert "Its largest miss is" in output["data"][media_type]


def test_progress_is_plain_text_without_ipywidgets(run_cell):
    outputs = run_cell("import sys; sys.modules['ipywidgets'] = None\ncogfit.fit(Luce(), data);")
    text = "".join(output["text"] for output in outputs)
    assert "100%" in text
    assert "ipywidgets" not in text
    assert "\x1b" not in text
