"""The layout that a theory's `timed` and `reads_responses` select."""

from cogfit.models.responses.layouts.base import ResponseLayout
from cogfit.models.responses.layouts.choice import CHOICE_LAYOUT
from cogfit.models.responses.layouts.closed_loop import CLOSED_LOOP_LAYOUT
from cogfit.models.responses.layouts.timed import TIMED_LAYOUT


def get_layout(is_timed: bool, reads_responses: bool = False) -> ResponseLayout:
    if is_timed:
        return TIMED_LAYOUT
    return CLOSED_LOOP_LAYOUT if reads_responses else CHOICE_LAYOUT
