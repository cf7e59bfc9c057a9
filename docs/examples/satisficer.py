"""A theory written outside cogfit."""

from dataclasses import dataclass

import pytensor.tensor as pt

from cogfit.models import Parameter, Theory


@dataclass(frozen=True, kw_only=True)
class Satisficer(Theory):
    """Options above an aspiration level are equally good, and so are those below it."""

    def parameters(self, data):
        return [
            Parameter("aspiration", "Normal(2, 1)", "evidence that is good enough"),
            Parameter("pull", "LogNormal(0.5, 0.5)", "log odds of a good option", by="subject"),
        ]

    def inputs(self, data, prepared):
        return {"evidence": data.by_label("evidence")}

    def log_probability(self, p, x):
        good = pt.sigmoid(2 * (x.evidence - p.aspiration[:, None]))
        return pt.special.log_softmax(pt.where(x.offered, p.pull[:, None] * good, -1e9), axis=1)
