"""The instruction set of the packed evaluator. It dispatches on ranges, so the order matters."""

COPY = 0
LIFT = 1  # broadcast a value over one more bound variable

# Connectives: truth values to a truth value.
NOT = 2
AND = 3
OR = 4
IFF = 5

# Tests: objects to a truth value.
TEST_FEATURE = 6
RELATE = 7
CONTAINS = 8

# Selections: a set to a subset or a member.
WITHOUT = 9
ONLY = 10
EXTREMES = 11

# Binders: a predicate and a set to a subset or a truth value.
FILTER = 12
EXISTS = 13
FORALL = 14
EXACTLY_ONE = 15

# Counting: a predicate and a set, one set, or two sets to a truth value.
MOST = 16
TEST_COUNT = 17
RELATE_COUNTS = 18

LOOK_UP = 19  # a Python function of a set and an object
