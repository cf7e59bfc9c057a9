"""The layout of choices that depend on the subject's earlier ones."""

from cogfit.models.responses.layouts.base import ResponseLayout
from cogfit.models.responses.layouts.choice import ChoiceLayout


class ClosedLoopLayout(ChoiceLayout):
    """Simulates through the theory's generator, so that each response follows simulated ones."""

    bind_trial_simulator = ResponseLayout.bind_trial_simulator
    bind_group_simulator = ResponseLayout.bind_group_simulator
    simulate_observed = ResponseLayout.simulate_observed


CLOSED_LOOP_LAYOUT = ClosedLoopLayout()
