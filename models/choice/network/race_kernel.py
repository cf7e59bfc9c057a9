"""Races of the winner-take-all network (Wills et al., 2000, Equations 10 to 13).

Each lane runs one race, so that the compiler can vectorize the loops over lanes. One race gives the
winner at every threshold: the first unit whose lead exceeds it. The win counts therefore need an
update only when another unit sets the maximum lead so far, or when the race ends.
"""

import numpy as np
from numba import float32, int32, uint32

from cogfit.models.kernel.jit import jit

LANE_COUNT = 64


@jit(inline="always")
def _draw_uniform(rng_state: np.ndarray, lane: int) -> float:
    """A draw from [-1, 1] by Blackman and Vigna's xoshiro128+, which vectorizes unlike NumPy's."""
    word_0 = rng_state[0, lane]
    word_1 = rng_state[1, lane]
    word_2 = rng_state[2, lane]
    word_3 = rng_state[3, lane]
    mixed = uint32(word_3 ^ word_1)
    rng_state[0, lane] = word_0 ^ mixed
    rng_state[1, lane] = word_1 ^ word_2 ^ word_0
    rng_state[2, lane] = word_2 ^ word_0 ^ (word_1 << 9)
    rng_state[3, lane] = (mixed << 11) | (mixed >> 21)
    return float32(int32(word_0 + word_3)) * float32(2.0**-31)


@jit(inline="always")
def _resolve_tie(outputs: np.ndarray, lane: int, maximum: float, race_index: int) -> int:
    """Selects round-robin among the units whose output equals `maximum` at the cycle limit."""
    tied_count = 0
    for unit in range(len(outputs)):
        tied_count += outputs[unit, lane] == maximum
    remaining = race_index % tied_count
    for unit in range(len(outputs)):
        remaining -= outputs[unit, lane] == maximum
        if remaining < 0:
            return unit
    return 0


@jit(nogil=True, error_model="numpy", fastmath={"nnan", "nsz"})
def run_races(
    seeds: np.ndarray,
    magnitudes: np.ndarray,
    thresholds: np.ndarray,
    race_count: int,
    settings: np.ndarray,
    cycle_limit: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Simulates `race_count` races.

    seeds: uint32 (4, LANE_COUNT), the initial state of each lane's generator.
    magnitudes: float32 (options,).
    thresholds: float32 (thresholds,), strictly increasing.
    settings: float32 (3,), the excitation, the decay and the noise width.

    Returns the win counts, with shape (thresholds, options), and each race's winner and cycle
    count at the last threshold, both with shape (race_count,).
    """
    excitation = settings[0]
    decay = settings[1]
    noise_width = settings[2]
    zero = float32(0)
    one = float32(1)
    unit_count = len(magnitudes)
    rng_state = seeds.copy()
    outputs = np.zeros((unit_count, LANE_COUNT), float32)
    previous_total = np.zeros(LANE_COUNT, float32)
    total = np.zeros(LANE_COUNT, float32)
    largest = np.zeros(LANE_COUNT, float32)
    second_largest = np.zeros(LANE_COUNT, float32)
    max_lead = np.zeros(LANE_COUNT, float32)
    previous_max_lead = np.zeros(LANE_COUNT, float32)
    leader = np.zeros(LANE_COUNT, int32)
    max_lead_unit = np.zeros(LANE_COUNT, int32)
    cycle = np.zeros(LANE_COUNT, int32)
    # The first threshold whose win has not been counted.
    threshold_index = np.zeros(LANE_COUNT, int32)
    needs_update = np.zeros(LANE_COUNT, np.bool_)
    race_index = np.arange(LANE_COUNT)
    next_race_index = LANE_COUNT
    active_count = min(race_count, LANE_COUNT)
    # A difference array over thresholds, until the prefix sum at the end.
    win_counts = np.zeros((len(thresholds) + 1, unit_count))
    winners = np.empty(race_count, np.int8)
    cycle_counts = np.empty(race_count, int32)
    while active_count:
        for lane in range(LANE_COUNT):
            previous_total[lane] = total[lane]
            total[lane] = zero
            largest[lane] = zero
            second_largest[lane] = zero
        for unit in range(unit_count):
            magnitude = magnitudes[unit]
            output = outputs[unit]
            for lane in range(LANE_COUNT):
                noise = noise_width * _draw_uniform(rng_state, lane)
                drive = min(max(magnitude + noise, zero), one)
                # A unit excites itself and inhibits the others.
                net = excitation * (drive + output[lane] + output[lane] - previous_total[lane])
                # Equations 10 and 11 differ only in the sign of the net input.
                output[lane] = max(output[lane] + net, zero) / (one + abs(net) + decay)
            for lane in range(LANE_COUNT):
                value = output[lane]
                previous_largest = largest[lane]
                # An unconditional load lets the compiler replace the branch with a vector select.
                previous_leader = leader[lane]
                total[lane] += value
                leader[lane] = int32(unit) if value > previous_largest else previous_leader
                # Computing both values before either store makes the kernel about 20% faster.
                new_largest = max(previous_largest, value)
                new_second_largest = max(second_largest[lane], min(previous_largest, value))
                largest[lane] = new_largest
                second_largest[lane] = new_second_largest
        for lane in range(LANE_COUNT):
            lead = largest[lane] - second_largest[lane]
            new_max_lead = max(max_lead[lane], lead)
            previous_max_lead[lane] = max_lead[lane]
            max_lead[lane] = new_max_lead
            cycle[lane] += 1
            has_new_unit = (lead > previous_max_lead[lane]) & (leader[lane] != max_lead_unit[lane])
            needs_update[lane] = (
                has_new_unit | (lead > thresholds[-1]) | (cycle[lane] == cycle_limit)
            )
        for lane in range(LANE_COUNT):
            if not needs_update[lane] or race_index[lane] >= race_count:
                continue
            # The previous `max_lead_unit` wins the uncounted thresholds below its maximum lead.
            win_counts[threshold_index[lane], max_lead_unit[lane]] += 1
            while thresholds[threshold_index[lane]] < previous_max_lead[lane]:
                threshold_index[lane] += 1
            win_counts[threshold_index[lane], max_lead_unit[lane]] -= 1
            max_lead_unit[lane] = leader[lane]
            if largest[lane] == second_largest[lane]:
                max_lead_unit[lane] = _resolve_tie(outputs, lane, largest[lane], race_index[lane])
            if max_lead[lane] > thresholds[-1] or cycle[lane] == cycle_limit:
                win_counts[threshold_index[lane], max_lead_unit[lane]] += 1
                winners[race_index[lane]] = max_lead_unit[lane]
                cycle_counts[race_index[lane]] = cycle[lane]
                # Reset the lane for the next race.
                outputs[:, lane] = 0
                total[lane] = 0
                max_lead[lane] = 0
                cycle[lane] = 0
                threshold_index[lane] = 0
                race_index[lane] = next_race_index
                if next_race_index >= race_count:
                    active_count -= 1
                next_race_index += 1
    for index in range(1, len(win_counts)):
        win_counts[index] += win_counts[index - 1]
    return win_counts[:-1], winners, cycle_counts
