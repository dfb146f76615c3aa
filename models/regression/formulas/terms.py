"""What a formula means: its outcome, its terms, and which of them vary by group."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from veribayes.errors import InputError
from veribayes.models.regression.formulas import functions
from veribayes.models.regression.formulas.syntax import Call, Constant, Name, Node, parse, walk

MAX_TERMS = 1000
EVERY_OTHER = Name(".")
# What brms writes after the outcome, as in `y | trials(n)`, and the argument that each stands for.
ADDITIONS = {"trials": "trials", "se": "se", "rate": "exposure"}

type Term = tuple[Node, ...]  # the product of these
INTERCEPT: Term = ()


def term_name(term: Term) -> str:
    return ":".join(map(functions.name_of, term)) or "1"


@dataclass(frozen=True)
class GroupTerm:
    """`(terms | grouping)`, or with `||` if they are not `correlated`."""

    terms: tuple[Term, ...]
    grouping: Term
    correlated: bool


@dataclass(frozen=True)
class Formula:
    """A parsed formula.

    Attributes
    ----------
    sizes
        The outcome's "trials", "exposure" or "se", if it has any.

    Examples
    --------
    >>> formula = Formula.of("y ~ a * b - 1 + (1 + x | school/class)")
    >>> [term_name(term) for term in formula.fixed]
    ['a', 'b', 'a:b']
    >>> [term_name(group.grouping) for group in formula.groups], formula.columns
    (['school', 'school:class'], ['y', 'a', 'b', 'x', 'school', 'class'])
    """

    response: Node
    fixed: tuple[Term, ...]
    groups: tuple[GroupTerm, ...] = ()
    offsets: tuple[Node, ...] = ()
    sizes: dict[str, Node] = field(default_factory=dict)

    @classmethod
    def of(cls, text: str, names: Sequence[str] = (), **sizes: str | float | None) -> Self:
        """`names` are the table's columns, for which "." stands. `sizes` name columns."""
        left, right = parse(text)
        response, written = _outcome(left)
        for name, size in sizes.items():
            if size is not None and name in written:
                raise InputError(f"The formula gives {name} already, so leave out that argument.")
            if size is not None:
                written[name] = Name(size) if isinstance(size, str) else Constant(float(size))
        fixed, groups, offsets = [], [], []
        for part in _summands(right):
            match part:
                case Call("|" | "||" as bar, (varying, grouping)):
                    terms = _with_intercept(_summands(varying))
                    groups += [GroupTerm(terms, by, bar == "|") for by in _expand(grouping)]
                case Call("offset", (offset,)):
                    offsets.append(offset)
                case _:
                    fixed.append(part)
        special = [response, *written.values(), *offsets, *(n for g in groups for n in g.grouping)]
        taken = _names(special)
        others = Call("+", tuple(Name(name) for name in names if name not in taken))
        terms = _with_intercept([_replaced(part, EVERY_OTHER, others) for part in fixed])
        formula = cls(response, terms, tuple(groups), tuple(offsets), written)
        formula._check()
        return formula

    @cached_property
    def predictors(self) -> list[str]:
        """The columns on the right, but for those that only name groups."""
        return _names([*self._multiplied(), *self.offsets])

    @cached_property
    def fixed_predictors(self) -> list[str]:
        """The columns in the terms that have coefficients."""
        return _names(part for term in self.fixed for part in term)

    @cached_property
    def groupings(self) -> list[str]:
        """The columns that name groups."""
        return _names(self._grouping_parts())

    @cached_property
    def columns(self) -> list[str]:
        """Every column that is used."""
        return _names(self.expressions())

    @cached_property
    def labels(self) -> list[str]:
        """The columns that are only ever taken as labels, even if they hold numbers."""
        plain = [self.response, *self.sizes.values(), *self.offsets, *self._multiplied()]
        computed = [node for node in self._grouping_parts() if isinstance(node, Call)]
        valued = _names(node for node in plain + computed if not functions.only_labels(node))
        return [name for name in self.columns if name not in valued]

    @staticmethod
    def needs(*expressions: Node) -> list[str]:
        """The columns in some expressions."""
        return _names(expressions)

    def expressions(self) -> list[Node]:
        right = [*self._multiplied(), *self.offsets, *self._grouping_parts()]
        return [self.response, *self.sizes.values(), *right]

    def _grouping_parts(self) -> list[Node]:
        return [node for group in self.groups for node in group.grouping]

    def _multiplied(self) -> list[Node]:
        terms = [*self.fixed, *(term for group in self.groups for term in group.terms)]
        return list(dict.fromkeys(node for term in terms for node in term))

    def _check(self) -> None:
        for expression in self.expressions():
            functions.require_known(expression)
        if not self.fixed:
            raise InputError("The formula has no coefficient. Keep the intercept, or add a term.")
        if any(not group.terms or not group.grouping for group in self.groups):
            raise InputError("A group term needs something on each side of its bar: (1 | group).")
        if any(self.response in term for term in self.fixed):
            raise InputError(f"{self.response} is on both sides of the formula.")


def _outcome(left: Node) -> tuple[Node, dict[str, Node]]:
    match left:
        case Call("cbind", (successes, failures)):
            return successes, {"trials": Call("+", (successes, failures))}
        case Call("p" | "prop" | "proportion", (successes, trials)):
            return successes, {"trials": trials}
        case Call("|", (response, Call(addition, (size,)))) if addition in ADDITIONS:
            return response, {ADDITIONS[addition]: size}
        case Call("|", _):
            raise InputError("After the outcome's | can stand trials(n), se(s) or rate(exposure).")
    return left, {}


def _summands(node: Node) -> list[Node]:
    """The parts of a sum. Brackets round added terms change nothing."""
    if isinstance(node, Call) and node.function == "+":
        return [part for argument in node.arguments for part in _summands(argument)]
    return [node]


def _with_intercept(parts: list[Node]) -> tuple[Term, ...]:
    """The terms of a sum that has an intercept unless it says otherwise, the simplest first."""
    return tuple(sorted(_expand(Call("+", (Constant(1.0), *parts))), key=len))


def _expand(node: Node) -> list[Term]:
    """The terms that an expression stands for, by Wilkinson and Rogers' rules."""
    match node:
        case Constant(1.0):
            return [INTERCEPT]
        case Call("+", parts):
            return _sum(parts)
        case Call(":", (left, right)):
            return _products(_expand(left), _expand(right))
        case Call("*", (left, right)):
            first, second = _expand(left), _expand(right)
            return _distinct([*first, *second, *_products(first, second)])
        case Call("/", (outer, inner)):
            return _distinct([*_expand(outer), *_expand(Call("in", (inner, outer)))])
        case Call("in", (inner, outer)):
            whole = tuple(dict.fromkeys(part for term in _expand(outer) for part in term))
            return _products([whole], _expand(inner))
        case Call("^", (base, Constant(float(order)))) if order.is_integer() and order >= 1:
            terms = single = _expand(base)
            if len(single) == 1:
                raise InputError(f"In a formula, {node} is just {base}. For a power: I({node}).")
            for _ in range(min(int(order), len(single)) - 1):
                terms = _distinct([*terms, *_products(terms, single)])
            return terms
        case Call("|" | "||" | "offset", _):
            raise InputError(f"({node}) can only be added to the other terms.")
        case Constant() | Call("^" | "-", _):
            raise InputError(f"{node} is not a term. Arithmetic goes inside I(), as in I(x / 10).")
    return [(node,)]


def _sum(parts: Iterable[Node]) -> list[Term]:
    terms: list[Term] = []
    for part in parts:
        match part:
            case Constant(0.0):
                terms = [term for term in terms if term != INTERCEPT]
            case Call("-", (removed,)):
                unwanted = set(map(frozenset, _expand(removed)))
                terms = [term for term in terms if frozenset(term) not in unwanted]
            case _:
                terms += _expand(part)
    return _distinct(terms)


def _products(first: list[Term], second: list[Term]) -> list[Term]:
    return _distinct(tuple(dict.fromkeys(one + other)) for other in second for one in first)


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[Node], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
        if len(found) > MAX_TERMS:
            raise InputError(f"The formula has more than {MAX_TERMS:,} terms.")
    return list(found.values())


def _replaced(node: Node, old: Node, new: Node) -> Node:
    if isinstance(node, Call):
        return Call(node.function, tuple(_replaced(part, old, new) for part in node.arguments))
    return new if node == old else node


def _names(nodes: Iterable[Node]) -> list[str]:
    found = (part for node in nodes for part in walk(node))
    return list(dict.fromkeys(part.text for part in found if isinstance(part, Name)))
