import io
import warnings

import matplotlib.pyplot as plt

from cogfit.analyses.plots.style import create_grid, set_category_ticks


def test_label_uses_installed_font_that_has_its_characters():
    # DejaVu Sans lacks this hiragana, and the STIX font that Matplotlib ships has it.
    figure, (axes,) = create_grid(1)
    set_category_ticks(axes, ["の", "b"])
    axes.set_title("の")
    with warnings.catch_warnings(action="error"):
        figure.savefig(io.BytesIO())
    assert [len(label.get_fontfamily()) for label in axes.get_xticklabels()] == [2, 1]
    plt.close(figure)
