"""Convert between labels and the packed truth values of `bit_kernel`."""

import numpy as np

from cogfit.models.concepts.search.bit_kernel import ONE
from cogfit.models.concepts.stimuli import NA, NO, YES, StimulusSequence


def pack_bits(flags: np.ndarray) -> np.ndarray:
    """Pack the last axis, over objects, into 64-bit words."""
    object_count = flags.shape[-1]
    word_count = (object_count + 63) // 64
    padded = np.zeros((*flags.shape[:-1], word_count * 64), bool)
    padded[..., :object_count] = flags
    return np.packbits(padded, axis=-1, bitorder="little").view(np.uint64)


def pack_labels(labels: np.ndarray) -> np.ndarray:
    """Pack labels (objects,) as a truth value (2 × words,)."""
    return pack_bits(np.stack([labels == YES, labels == NO])).ravel()


def unpack_labels(answers: np.ndarray, object_indices: np.ndarray) -> np.ndarray:
    """Unpack truth values (rows, 2 × words) to YES, NO or NA, as (rows, selected objects)."""
    word = object_indices // 64
    bit = (object_indices % 64).astype(np.uint64)
    true = answers[:, word] >> bit & ONE
    false = answers[:, answers.shape[1] // 2 + word] >> bit & ONE
    return np.where(true, YES, np.where(false, NO, NA)).astype(np.uint8)


def make_na_as_no_mask(sequence: StimulusSequence) -> np.ndarray:
    """Mask the objects for which a final NA counts as no: all of them, if there are two labels."""
    return pack_bits(np.full(len(sequence.labels), sequence.label_count == 2))


def convert_to_answers(values: np.ndarray, sequence: StimulusSequence) -> np.ndarray:
    """Replace NA by false in truth values (rows, 2 × words), unless NA is a label."""
    true, false = np.hsplit(values, 2)
    return np.hstack([true, false | (make_na_as_no_mask(sequence) & ~true)])


def negate_answers(answers: np.ndarray) -> np.ndarray:
    """Exchange yes and no in truth values (..., 2 × words)."""
    return np.roll(answers, answers.shape[-1] // 2, axis=-1)


def interleave_complements(answers: np.ndarray) -> np.ndarray:
    """Follow each row of `answers` (rows, 2 × words) with its negation."""
    return np.hstack([answers, negate_answers(answers)]).reshape(-1, answers.shape[1])
