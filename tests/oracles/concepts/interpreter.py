"""A tree-walking interpreter of formulas. It shares no code with the packed evaluator.

An object is its index in the set, a set is a list of indices, and NA is None.
"""

import ast
import operator

COMPARISONS = {
    ast.Eq: operator.eq,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.LtE: operator.le,
}


def evaluate_or(values):
    if True in values:
        return True
    return None if None in values else False


def evaluate_not(value):
    return None if value is None else not value


def evaluate_and(values):
    return evaluate_not(evaluate_or([evaluate_not(value) for value in values]))


def propagate_na(function):
    return lambda *values: None if any(value is None for value in values) else function(*values)


def has_exactly_one(predicate, members):
    values = [predicate(member) for member in members]
    if values.count(True) > 1:
        return False
    return None if None in values else True in values


def holds_for_most(predicate, members):
    values = [predicate(member) for member in members]
    if values.count(True) > len(values) / 2:
        return True
    return None if values.count(True) + values.count(None) > len(values) / 2 else False


def filter_members(predicate, members):
    values = [predicate(member) for member in members]
    if None in values:
        return None
    return [member for member, value in zip(members, values, strict=True) if value]


def get_only_member(members):
    return members[0] if len(members) == 1 else None


def select_largest(members, feature):
    return [member for member in members if feature(member) == max(map(feature, members))]


def select_smallest(members, feature):
    return [member for member in members if feature(member) == min(map(feature, members))]


def bind_primitive(primitive, objects):
    return lambda members, a: primitive(tuple(objects[member] for member in members), objects[a])


def build_scope(objects, x, primitives):
    """`objects` is a list of {feature: value}, and `x` is the index of the object to classify."""
    functions = {
        "iff": operator.eq,
        "xor": operator.ne,
        "same_object": lambda a, b: objects[a] == objects[b],
        "contains": lambda members, a: a in members,
        "without": lambda members, a: [member for member in members if member != a],
        "only": get_only_member,
        "some": lambda members: len(members) > 0,
        "single": lambda members: len(members) == 1,
        "filter": filter_members,
        "exists": lambda predicate, members: evaluate_or(list(map(predicate, members))),
        "forall": lambda predicate, members: evaluate_and(list(map(predicate, members))),
        "exactly_one": has_exactly_one,
        "most": holds_for_most,
        "count": len,
        **{primitive.__name__: bind_primitive(primitive, objects) for primitive in primitives},
        "matching": lambda members, feature: [a for a in members if feature(a) == feature(x)],
        "set_of_largest": select_largest,
        "set_of_smallest": select_smallest,
        "unique_largest": lambda *arguments: get_only_member(select_largest(*arguments)),
        "unique_smallest": lambda *arguments: get_only_member(select_smallest(*arguments)),
        **{name: lambda a, name=name: objects[a][name] for name in objects[0]},
    }
    all_members = list(range(len(objects)))
    return {name: propagate_na(function) for name, function in functions.items()} | {
        "implies": lambda a, b: evaluate_or([evaluate_not(a), b]),
        "x": x,
        "S": all_members,
        "others": [member for member in all_members if member != x],
        "NA": None,
    }


def evaluate_node(node, scope):
    match node:
        case ast.Constant(constant):
            return constant
        case ast.Name(name):
            return scope[name]
        case ast.UnaryOp(ast.Not(), operand):
            return evaluate_not(evaluate_node(operand, scope))
        case ast.BoolOp(connective, operands):
            values = [evaluate_node(operand, scope) for operand in operands]
            return evaluate_and(values) if isinstance(connective, ast.And) else evaluate_or(values)
        case ast.Compare(left, [comparison], [right]):
            compare = propagate_na(COMPARISONS[type(comparison)])
            return compare(evaluate_node(left, scope), evaluate_node(right, scope))
        case ast.Lambda(arguments, body):
            return lambda member: evaluate_node(body, scope | {arguments.args[0].arg: member})
        case ast.Call(function, arguments):
            values = [evaluate_node(argument, scope) for argument in arguments]
            return evaluate_node(function, scope)(*values)
    raise NotImplementedError(ast.dump(node))


def evaluate_formula(formula, sets, label_count=3, primitives=()):
    """For each object of each set, return 0 for yes, 1 for no, and 2 for NA (1 with two labels)."""
    tree = ast.parse(formula, mode="eval").body
    codes = {True: 0, False: 1, None: label_count - 1}
    return [
        codes[evaluate_node(tree, build_scope(objects, x, primitives))]
        for objects in sets
        for x in range(len(objects))
    ]
