"""A paragraph for the methods section of a paper."""

from collections.abc import Sequence

from cogfit.inference.fit import Fit
from cogfit.utils.cache.arrays import get_library_versions

SOFTWARE_REFERENCES = (
    "Abril-Pla, O., et al. (2023). PyMC: A modern and comprehensive probabilistic programming "
    "framework in Python. PeerJ Computer Science, 9, e1516.",
    "Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model evaluation using "
    "leave-one-out cross-validation and WAIC. Statistics and Computing, 27, 1413–1432.",
)
MULTI_START = "Where a posterior has several modes, chains began at the best of many optima."
# With more fits than this, the text refers to priors.csv instead of listing the priors.
MAX_DESCRIBED_FITS = 4


def format_methods(fits: Sequence[Fit]) -> str:
    """Describe the sampler, the priors, the criteria and the software versions."""
    versions = fits[0].versions if fits else get_library_versions()
    software = f"Software: {', '.join(f'{name} {number}' for name, number in versions.items())}."
    if not fits:
        return software
    names_by_run: dict[str, list[str]] = {}
    for fit in fits:
        names_by_run.setdefault(_format_sampling(fit), []).append(fit.name)
    sentences = [
        "Each theory was written as a PyMC model (Abril-Pla et al., 2023) and sampled with "
        "nutpie’s No-U-Turn sampler.",
        *(f"For {', '.join(names)}: {run}." for run, names in names_by_run.items()),
    ]
    if any(fit.theory.starts for fit in fits):
        sentences.append(MULTI_START)
    if len(fits) <= MAX_DESCRIBED_FITS:
        sentences.extend(map(_format_priors, fits))
    else:
        sentences.append("Priors are in priors.csv.")
    sentences.append(
        "Predictive accuracy is the expected log predictive density of single responses, "
        "estimated by Pareto-smoothed leave-one-out cross-validation and by WAIC (Vehtari et "
        "al., 2017). Intervals are central 95% intervals."
    )
    return " ".join([*sentences, software])


def _format_sampling(fit: Fit) -> str:
    """The settings of the final run. A fit of an older release does not record its retries."""
    sampling = fit.sampling
    clauses = [
        f"{sampling.chains} chains of {sampling.draws:,} draws",
        f"{sampling.tune:,} tuning steps",
        f"target acceptance rate {sampling.target_accept:g}",
        f"a {'low-rank' if sampling.low_rank else 'diagonal'} mass matrix",
        f"seed {fit.seed}",
    ]
    text = ", ".join(clauses)
    history = fit.sample_stats.attrs
    if count := history.get("restart_count"):
        runs = "1 run that had" if count == 1 else f"{count} runs that had"
        text += f"; this replaced {runs} not converged"
    if count := history.get("added_chain_count"):
        text += f"; {count} of the chains were added because an R-hat was marginal"
    return text if fit.converged else f"{text}; it did not converge"


def _format_priors(fit: Fit) -> str:
    clauses = []
    for name, prior, columns in fit.priors[["parameter", "prior", "varies by"]].to_numpy():
        clause = f"{name} ~ {prior}" if name in fit.fitted_priors else f"{name} {prior}"
        clauses.append(f"{clause}, by {columns}" if columns else clause)
    formulas = "; ".join(fit.theory.formulas)
    regressions = f"Regressions of {fit.name}, on the link scale: {formulas}. " if formulas else ""
    return f"{regressions}Priors of {fit.name}: {'; '.join(clauses)}."


def list_references(fits: Sequence[Fit]) -> list[str]:
    if not fits:
        return []
    sources = [fit.data.citation for fit in fits if not fit.data.simulated]
    # A data set's citation often begins with that of its paper.
    papers = {fit.theory.citation for fit in fits}
    papers = {paper for paper in papers if not any(paper in source for source in sources)}
    return [*sources, *papers, *SOFTWARE_REFERENCES]
