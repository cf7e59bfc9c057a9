"""Fit Bayesian cognitive models to human data, compare them, and see where they fail."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cogfit import datasets as datasets
    from cogfit import models as models
    from cogfit.analyses.plots.effects import plot_effects as plot_effects
    from cogfit.analyses.plots.figures import plot_compare as plot_compare
    from cogfit.analyses.plots.figures import plot_ppc as plot_ppc
    from cogfit.analyses.plots.figures import plot_prior as plot_prior
    from cogfit.analyses.reports.results import report as report
    from cogfit.datasets.designs.registry import design as design
    from cogfit.datasets.io.reading import read as read
    from cogfit.inference.comparison.by_subject import compare_subjects as compare_subjects
    from cogfit.inference.comparison.cross_validation import cross_validate as cross_validate
    from cogfit.inference.comparison.ranking import compare as compare
    from cogfit.inference.fit import Fit as Fit
    from cogfit.inference.fit import load as load
    from cogfit.inference.fitting import fit as fit
    from cogfit.inference.prediction.prior import prior_predictive as prior_predictive
    from cogfit.inference.prediction.prior import simulate as simulate
    from cogfit.inference.recovery import recover as recover
    from cogfit.utils.errors import InputError as InputError

    __version__: str

# Imported on first use, so that `cogfit --help` does not load PyMC.
_MODULE_BY_NAME = {
    "Fit": "inference.fit",
    "InputError": "utils.errors",
    "compare": "inference.comparison.ranking",
    "compare_subjects": "inference.comparison.by_subject",
    "cross_validate": "inference.comparison.cross_validation",
    "design": "datasets.designs.registry",
    "fit": "inference.fitting",
    "load": "inference.fit",
    "plot_compare": "analyses.plots.figures",
    "plot_effects": "analyses.plots.effects",
    "plot_ppc": "analyses.plots.figures",
    "plot_prior": "analyses.plots.figures",
    "prior_predictive": "inference.prediction.prior",
    "read": "datasets.io.reading",
    "recover": "inference.recovery",
    "report": "analyses.reports.results",
    "simulate": "inference.prediction.prior",
}
_SUBPACKAGES = ("datasets", "models")
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"cogfit.{name}")
    if name == "__version__":
        from importlib.metadata import version

        return version("cogfit")
    if name in _MODULE_BY_NAME:
        from cogfit.utils.garbage_collection import suspend_garbage_collection

        with suspend_garbage_collection():
            module = import_module(f"cogfit.{_MODULE_BY_NAME[name]}")
        globals()[name] = getattr(module, name)
        return globals()[name]
    raise AttributeError(f"cogfit has no {name!r}. Valid names: {', '.join(__dir__())}.")


def __dir__() -> list[str]:
    return [*_MODULE_BY_NAME, *_SUBPACKAGES, "__version__"]
