"""The docstrings that `cogfit models NAME` prints."""

import pytest

from cogfit.models.overview import Docstring, format_details


def test_details_show_own_and_inherited_parameters():
    text = format_details("bartlet")
    entries = ["  reference : float", "From ComparisonTheory", "  outcome : ", "  pooled : bool"]
    positions = [text.index(entry) for entry in entries]
    assert positions == sorted(positions)


@pytest.mark.parametrize("name", ["bartlet", "exemplar", "power"])
def test_details_omit_other_sections(name):
    text = format_details(name)
    assert ">>>" not in text
    assert "---" not in text


def test_docstring_without_sections_is_kept():
    class Documented:
        """Summary.

        option: its meaning.
        """

    assert Docstring.from_class(Documented) == Docstring("Summary.", "option: its meaning.", "")
