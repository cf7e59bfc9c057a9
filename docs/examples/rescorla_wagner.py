"""A learning theory of one's own, for `cogfit --plugin rescorla_wagner.py`."""

from dataclasses import dataclass

import pytensor.tensor as pt

from cogfit.models import Parameter, SequentialTheory


@dataclass(frozen=True, kw_only=True)
class RescorlaWagner(SequentialTheory):
    """The value of the chosen arm moves toward the reward that it gave."""

    required_columns = ("reward",)

    def parameters(self, data):
        return [
            Parameter("rate", "Beta(2, 4)", "learning rate", by="subject"),
            Parameter("gain", "LogNormal(1, 0.7)", "log odds per unit of value", by="subject"),
        ]

    def inputs(self, data, prepared):
        reward = data.rows["reward"].fillna(0).to_numpy()
        return {"reward": reward, "chance": data.by_label("evidence")}

    def initialize_state(self, p, x):
        return {"value": pt.full(x.offered.shape, 0.5)}

    def log_probability(self, p, x):
        return pt.special.log_softmax(p.gain[:, None] * x.value, axis=1)

    def update_state(self, p, x):
        return {"value": x.value + p.rate[:, None] * self.compute_error(x)}

    def compute_error(self, x):
        return x.is_chosen * (x.reward[:, None] - x.value)

    def draw_feedback(self, p, x):
        return {"reward": x.uniform < (x.is_chosen * x.chance).sum(axis=1)}

    def trial_values(self, p, x):
        return {"prediction_error": self.compute_error(x).sum(axis=1)}
