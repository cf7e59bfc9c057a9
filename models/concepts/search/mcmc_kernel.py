"""Metropolis-Hastings over expressions, stored as arrays of tokens in prefix order.

Half of the proposals regenerate a subtree from the grammar, as in Goodman et al. (2008). The rest
join a subtree to a new one with a connective, or remove such a join, because regeneration alone
must discard a good rule in order to add an exception to it.
"""

from typing import NamedTuple

import numpy as np

from cogfit.models.concepts.language.grammar import Grammar
from cogfit.models.concepts.search.answer_kernel import update_hash
from cogfit.models.concepts.search.bit_kernel import ONE, ZERO, Machine, evaluate_tokens
from cogfit.models.kernel.jit import jit


class GrammarArrays(NamedTuple):
    """A grammar as arrays, which are (productions,) unless noted."""

    probabilities: np.ndarray
    parents: np.ndarray
    children: np.ndarray  # (productions, 3)
    arities: np.ndarray
    sizes: np.ndarray
    is_symmetric: np.ndarray
    is_join: np.ndarray  # whether it has two arguments, both of its own nonterminal
    token_starts: np.ndarray  # (nonterminals + 1,): the first production of each
    max_size: int


def tabulate_grammar(grammar: Grammar) -> GrammarArrays:
    """Convert a grammar to the arrays that the kernels read."""
    productions = grammar.productions
    children = np.zeros((len(productions), 3), np.int64)
    for row, production in zip(children, productions, strict=True):
        row[: len(production.children)] = list(map(grammar.nonterminals.index, production.children))
    return GrammarArrays(
        probabilities=grammar.probabilities,
        parents=grammar.parent_indices,
        children=children,
        arities=np.array([len(production.children) for production in productions]),
        sizes=np.array([production.size for production in productions]),
        is_symmetric=np.array([production.rule.symmetric for production in productions]),
        is_join=np.array([arguments == (parent, parent) for _, parent, arguments in productions]),
        token_starts=np.searchsorted(
            grammar.parent_indices, np.arange(len(grammar.nonterminals) + 1)
        ),
        max_size=grammar.language.max_size,
    )


@jit(inline="always")
def _find_subtree_end(arities: np.ndarray, tokens: np.ndarray, start: int) -> int:
    open_arguments = 1
    while open_arguments:
        open_arguments += arities[tokens[start]] - 1
        start += 1
    return start


@jit(inline="always")
def _copy_tokens(source: np.ndarray, start: int, stop: int, out: np.ndarray, offset: int) -> int:
    """Copy `source[start:stop]` to `out[offset:]`, and return the offset after the copy."""
    for i in range(stop - start):
        out[offset + i] = source[start + i]
    return offset + stop - start


@jit(inline="always")
def _sample_subtree(
    grammar: GrammarArrays,
    parent: int,
    out: np.ndarray,
    offset: int,
    stack: np.ndarray,
    rng: np.random.Generator,
) -> int:
    """Sample a subtree into `out[offset:]` and return its end. Stops once it exceeds `max_size`."""
    stack[0] = parent
    top = 1
    size = 0
    while top and size <= grammar.max_size:
        top -= 1
        token = grammar.token_starts[stack[top]]
        last_token = grammar.token_starts[stack[top] + 1] - 1
        residual = rng.random() - grammar.probabilities[token]
        while residual > 0 and token < last_token:
            token += 1
            residual -= grammar.probabilities[token]
        out[offset] = token
        offset += 1
        size += grammar.sizes[token]
        for k in range(grammar.arities[token] - 1, -1, -1):
            stack[top] = grammar.children[token, k]
            top += 1
    return offset


@jit(inline="always")
def _propose_expression(
    grammar: GrammarArrays,
    tokens: np.ndarray,
    length: int,
    out: np.ndarray,
    stack: np.ndarray,
    rng: np.random.Generator,
) -> tuple[int, float]:
    """Write a proposal to `out`. Returns its length, and its prior ratio × Hastings ratio.

    A subtree sampled from the grammar cancels from that product. A ratio of 0 means no proposal.
    """
    node = int(rng.random() * length)
    token = tokens[node]
    end = _find_subtree_end(grammar.arities, tokens, node)
    parent = grammar.parents[token]
    join_count = 0
    for candidate in range(grammar.token_starts[parent], grammar.token_starts[parent + 1]):
        stack[join_count] = candidate
        join_count += grammar.is_join[candidate]
    move = rng.random()
    keeps_left = rng.random() < 0.5
    offset = _copy_tokens(tokens, 0, node, out, 0)
    ratio = 1.0
    if join_count and move < 0.25:  # replace a join by one of its arguments
        if not grammar.is_join[token]:
            return 0, 0.0
        middle = _find_subtree_end(grammar.arities, tokens, node + 1)
        start = node + 1 if keeps_left else middle
        stop = middle if keeps_left else end
        offset = _copy_tokens(tokens, start, stop, out, offset)
        ratio = 1 / (grammar.probabilities[token] * join_count)
    else:
        adds_join = join_count > 0 and move < 0.5
        if adds_join:
            out[offset] = stack[int(rng.random() * join_count)]
            ratio = grammar.probabilities[out[offset]] * join_count
            offset = _copy_tokens(tokens, node, end if keeps_left else node, out, offset + 1)
        offset = _sample_subtree(grammar, parent, out, offset, stack, rng)
        if adds_join and not keeps_left:
            offset = _copy_tokens(tokens, node, end, out, offset)
    offset = _copy_tokens(tokens, end, length, out, offset)
    return offset, ratio * length / offset


@jit(nogil=True)
def run_chain(
    grammar: GrammarArrays,
    machine: Machine,
    initial_tokens: np.ndarray,
    labels: np.ndarray,
    na_as_no_mask: np.ndarray,
    costs: np.ndarray,
    steps: int,
    rng: np.random.Generator,
    min_size: int,
    min_score: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Run one chain, and record the proposals that reach `min_size` and `min_score`.

    Parameters
    ----------
    initial_tokens : (max tokens,)
    labels : (2 × words,)
    na_as_no_mask : (words,)
    costs : (scored objects,)
        The cost of an error on each of the first objects. Later objects are not scored.
    min_size, min_score
        Lower bounds on the number of primitives, and on the log prior minus the cost.

    Returns
    -------
    expressions : (records, max tokens)
        Padded with -1.
    answers : (records, 2 × words)
    trace : (steps,)
        The record of the chain's state after each step, or -1 if that state was not recorded.
    """
    memory = machine.memory
    word_count = machine.word_count
    max_tokens = len(initial_tokens)
    current = initial_tokens.copy()
    proposal = np.empty(3 * max_tokens + 8, np.int16)
    stack = np.zeros(3 * max_tokens + len(grammar.sizes) + 8, np.int64)
    expressions = np.empty((steps + 1, max_tokens), np.int16)
    answers = np.empty((steps + 1, 2 * word_count), np.uint64)
    trace = np.empty(steps + 1, np.int64)
    current_length = _find_subtree_end(grammar.arities, initial_tokens, 0)
    current_cost = np.inf
    current_record = -1
    record_count = 0
    for step in range(steps + 1):
        trace[step] = current_record
        if step:
            proposal_length, ratio = _propose_expression(
                grammar, current, current_length, proposal, stack, rng
            )
        else:
            proposal_length = _copy_tokens(current, 0, current_length, proposal, 0)
            ratio = 1.0
        size = 0
        prior = 1.0
        for i in range(proposal_length):
            size += grammar.sizes[proposal[i]]
            prior *= grammar.probabilities[proposal[i]]
        if ratio == 0 or size > grammar.max_size:
            continue
        value_offset = evaluate_tokens(machine, proposal, proposal_length, stack)
        proposal_cost = 0.0
        for word in range(word_count):
            true = memory[value_offset + word]
            false = memory[value_offset + word_count + word] | (na_as_no_mask[word] & ~true)
            answers[record_count, word] = true
            answers[record_count, word_count + word] = false
            mismatches = (true ^ labels[word]) | (false ^ labels[word_count + word])
            for i in range(64 * word, min(64 * word + 64, len(costs))):
                proposal_cost += costs[i] * (mismatches & ONE)
                mismatches >>= ONE
        record = -1
        if size >= min_size and np.log(prior) - proposal_cost >= min_score:
            record = record_count
            record_count += 1
            for i in range(max_tokens):
                expressions[record, i] = proposal[i] if i < proposal_length else -1
        if rng.random() < ratio * np.exp(current_cost - proposal_cost):
            current_length = _copy_tokens(proposal, 0, proposal_length, current, 0)
            current_cost = proposal_cost
            current_record = record
            trace[step] = record
    return expressions[:record_count], answers[:record_count], trace[1:]


@jit(nogil=True)
def compute_canonical_hashes(
    grammar: GrammarArrays, expressions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Hash each row of `expressions` (rows, max tokens), ignoring the order of symmetric arguments.

    Returns the hashes (rows,), and the prior mass of all expressions with each hash (rows,).
    """
    hashes = np.empty(len(expressions), np.uint64)
    masses = np.ones(len(expressions))
    stack = np.empty(expressions.shape[1], np.uint64)
    for row in range(len(expressions)):
        top = 0
        for i in range(_find_subtree_end(grammar.arities, expressions[row], 0) - 1, -1, -1):
            token = expressions[row, i]
            masses[row] *= grammar.probabilities[token]
            if grammar.is_symmetric[token] and stack[top - 1] != stack[top - 2]:
                masses[row] *= 2
                if stack[top - 1] < stack[top - 2]:
                    stack[top - 1], stack[top - 2] = stack[top - 2], stack[top - 1]
            subtree_hash = update_hash(ZERO, np.uint64(token))
            for _ in range(grammar.arities[token]):
                top -= 1
                subtree_hash = update_hash(subtree_hash, stack[top])
            stack[top] = subtree_hash
            top += 1
        hashes[row] = stack[0]
    return hashes, masses
