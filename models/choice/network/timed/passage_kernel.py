"""Races in continuous time, each with its own inputs (Wills et al., 2000, Equations 10 to 13).

The lead is interpolated linearly between cycles. A race's passage time, in cycles, is when that
line reaches the threshold, so it rounds up to the cycle count of `Network.race`. Each lane runs one
race at a time, so that the compiler can vectorize the loops over lanes.
"""

import numpy as np
from numba import float32

from cogfit.models.choice.network.race_kernel import LANE_COUNT, _draw_uniform
from cogfit.models.kernel.jit import jit

# Rows of the work array `totals`, which summarizes the outputs of each lane.
PREVIOUS_SUM = 0
SUM = 1
LARGEST = 2
SECOND_LARGEST = 3
# These flags let `min` and `max` be single vector instructions, and do not affect rounding.
_jit_race = jit(nogil=True, error_model="numpy", fastmath={"nnan", "nsz"})


@_jit_race
def _run_cycle(
    rng_state: np.ndarray,
    inputs: np.ndarray,
    settings: np.ndarray,
    outputs: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Updates `outputs` and `totals`. `inputs` and `outputs` have shape (units, LANE_COUNT)."""
    excitation = settings[0]
    decay = settings[1]
    noise_width = settings[2]
    zero = float32(0)
    one = float32(1)
    for lane in range(LANE_COUNT):
        totals[PREVIOUS_SUM, lane] = totals[SUM, lane]
        totals[SUM, lane] = zero
        totals[LARGEST, lane] = zero
        totals[SECOND_LARGEST, lane] = zero
    for unit in range(len(outputs)):
        for lane in range(LANE_COUNT):
            noisy_input = inputs[unit, lane] + noise_width * _draw_uniform(rng_state, lane)
            output = outputs[unit, lane]
            lateral = output + output - totals[PREVIOUS_SUM, lane]
            net = excitation * (min(max(noisy_input, zero), one) + lateral)
            outputs[unit, lane] = max(output + net, zero) / (one + abs(net) + decay)
        for lane in range(LANE_COUNT):
            output = outputs[unit, lane]
            largest = totals[LARGEST, lane]
            second_largest = max(totals[SECOND_LARGEST, lane], min(largest, output))
            totals[SUM, lane] += output
            totals[LARGEST, lane] = max(largest, output)
            totals[SECOND_LARGEST, lane] = second_largest


@jit(inline="always")
def _select_leader(rng_state: np.ndarray, outputs: np.ndarray, lane: int) -> int:
    """The unit with the largest output. Tied units are equally probable."""
    leader = 0
    tied_count = 1
    for unit in range(1, len(outputs)):
        if outputs[unit, lane] > outputs[leader, lane]:
            leader = unit
            tied_count = 1
        elif outputs[unit, lane] == outputs[leader, lane]:
            tied_count += 1
            if abs(_draw_uniform(rng_state, lane)) * tied_count < 1:
                leader = unit
    return leader


@_jit_race
def simulate_passages(
    seeds: np.ndarray,
    inputs: np.ndarray,
    thresholds: np.ndarray,
    settings: np.ndarray,
    cycle_limit: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The winner and the passage time of each race at each of its thresholds.

    seeds: uint32 (4, LANE_COUNT), the initial state of each lane's generator.
    inputs: float32 (races, units).
    thresholds: float32 (races, thresholds), ascending in each race. The results have this shape.
    settings: float32 (3,), the excitation, the decay and the noise width.
    """
    race_count, threshold_count = thresholds.shape
    unit_count = inputs.shape[1]
    winners = np.empty(thresholds.shape, np.int8)
    passage_times = np.empty(thresholds.shape)
    rng_state = seeds.copy()
    lane_inputs = np.zeros((unit_count, LANE_COUNT), np.float32)
    outputs = np.zeros((unit_count, LANE_COUNT), np.float32)
    totals = np.zeros((4, LANE_COUNT), np.float32)
    previous_leads = np.zeros(LANE_COUNT, np.float32)
    next_thresholds = np.zeros(LANE_COUNT, np.float32)
    races = np.zeros(LANE_COUNT, np.int64)
    # A lane is idle if its index is `threshold_count`.
    threshold_indices = np.full(LANE_COUNT, threshold_count)
    # The lanes share one cycle counter, and a race's cycles are counted from its start.
    start_cycles = np.zeros(LANE_COUNT, np.int64)
    cycle = 0
    started_count = 0
    finished_count = 0
    while finished_count < race_count:
        for lane in range(LANE_COUNT):
            lead = totals[LARGEST, lane] - totals[SECOND_LARGEST, lane]
            previous_lead = previous_leads[lane]
            previous_leads[lane] = lead
            elapsed = cycle - start_cycles[lane]
            if lead <= next_thresholds[lane] and 0 < elapsed < cycle_limit:
                continue
            race = races[lane]
            for index in range(threshold_indices[lane], threshold_count):
                next_thresholds[lane] = thresholds[race, index]
                excess = lead - thresholds[race, index]
                if excess <= 0 and elapsed < cycle_limit:
                    break
                winners[race, index] = _select_leader(rng_state, outputs, lane)
                overshoot = excess / (lead - previous_lead) if excess > 0 else 0.0
                passage_times[race, index] = elapsed - overshoot
                threshold_indices[lane] = index + 1
                finished_count += index + 1 == threshold_count
            if threshold_indices[lane] == threshold_count and started_count < race_count:
                for unit in range(unit_count):
                    lane_inputs[unit, lane] = inputs[started_count, unit]
                    outputs[unit, lane] = 0
                totals[SUM, lane] = 0
                previous_leads[lane] = 0
                next_thresholds[lane] = thresholds[started_count, 0]
                races[lane] = started_count
                threshold_indices[lane] = 0
                start_cycles[lane] = cycle
                started_count += 1
        _run_cycle(rng_state, lane_inputs, settings, outputs, totals)
        cycle += 1
    return winners, passage_times
