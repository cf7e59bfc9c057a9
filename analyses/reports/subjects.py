"""The parts of a report on who follows which theory."""

from collections.abc import Iterator

from cogfit.analyses.plots.subjects import plot_mixture
from cogfit.analyses.reports.parts import Listing, Panel
from cogfit.inference.comparison.mixture import SubjectMixture

METHODS = (
    "Each subject’s marginal likelihood was estimated by adaptive importance sampling, with the "
    "population learned from the other subjects. Shares of the population come from random-effects "
    "model selection (Stephan et al., 2009; Rigoux et al., 2014), after each theory was refitted "
    "without the subjects who clearly follow another."
)
REFERENCES = (
    "Rigoux, L., Stephan, K. E., Friston, K. J., & Daunizeau, J. (2014). Bayesian model selection "
    "for group studies – revisited. NeuroImage, 84, 971–985.",
    "Stephan, K. E., Penny, W. D., Daunizeau, J., Moran, R. J., & Friston, K. J. (2009). Bayesian "
    "model selection for group studies. NeuroImage, 46, 1004–1017.",
)


def build_mixture_parts(mixture: SubjectMixture) -> Iterator[Panel | Listing]:
    caption = (
        "Above, the probability that each subject follows each theory. Below, each theory’s share "
        "of the population, with its 95% interval."
    )
    yield Panel("subjects", "Who follows which theory?", plot_mixture(mixture), caption)
    caption = (
        "protected_exceedance is the probability that the theory is the most common one, allowing "
        "that all may be equally common. clear_subjects follow it with at least 95% probability."
    )
    shares = mixture.shares
    yield Listing("population_shares", "Shares of the population", shares, caption, shares.round(2))
    probabilities = mixture.probabilities
    title = "Each subject’s theory"
    excerpt = probabilities.round(2)
    yield Listing("subject_probabilities", title, probabilities, "", excerpt, collapsed=True)
    caption = (
        "elpd_subject is the log probability of all of a subject’s responses, given the other "
        "subjects. elpd_mixture leaves out those who clearly follow another theory."
    )
    yield Listing("subject_scores", "Each subject’s score", mixture.scores, caption, collapsed=True)
