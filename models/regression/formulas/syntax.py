"""A formula's text as a tree, by R's grammar. formulaic parses it, and nothing evaluates it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize, tokens_to_ast
from formulaic.parser.types import ASTNode, Operator, OperatorResolver, Token

from veribayes.errors import InputError

MAX_CHARACTERS, MAX_DEPTH = 20_000, 50
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
SIGNS = {"+": "unary +", "-": "unary -"}
# From the loosest to the tightest.
BINDING = [("~",), (",",), ("=",), ("|", "||"), ("&",), COMPARISONS, ("+", "-"), ("*", "/")]
BINDING += [("in",), (":",), ("^", "**", *SIGNS.values())]
PRECEDENCE = {symbol: rank for rank, symbols in enumerate(BINDING) for symbol in symbols}
SYMBOL = re.compile(r"\*\*|\|\||[=!<>]=|in|.")
NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
SPLIT_NUMBER = re.compile(r"[\d.]+[eE] [-+] \d+")
TRUTHS = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0}
BACKTICKS = "A name with spaces or signs goes between backticks: `blood pressure`."


@dataclass(frozen=True)
class Name:
    """A column."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Constant:
    value: float | str

    def __str__(self) -> str:
        return repr(self.value) if isinstance(self.value, str) else f"{self.value:.12g}"


@dataclass(frozen=True)
class Call:
    """A function or an operator. A sum is one "+" of all its parts, some of them under a "-"."""

    function: str
    arguments: tuple["Node", ...]

    def __str__(self) -> str:
        if self.function not in PRECEDENCE:
            return f"{self.function}({', '.join(map(str, self.arguments))})"
        parts = [self._bracketed(argument) for argument in self.arguments]
        if self.function == "-":
            return f"-{parts[0]}"
        if self.function == "+":
            return parts[0] + "".join(
                f" - {part[1:]}" if is_call(argument, "-") else f" + {part}"
                for argument, part in zip(self.arguments[1:], parts[1:], strict=True)
            )
        tight = self.function in ("^", ":", "=")
        return (self.function if tight else f" {self.function} ").join(parts)

    def _bracketed(self, part: "Node") -> str:
        if not isinstance(part, Call) or part.function not in PRECEDENCE:
            return str(part)
        is_looser = PRECEDENCE[part.function] <= PRECEDENCE[self.function]
        return f"({part})" if is_looser and part.function != "-" else str(part)


type Node = Name | Constant | Call


def is_call(node: Node, *functions: str) -> bool:
    return isinstance(node, Call) and node.function in functions


def walk(node: Node) -> Iterator[Node]:
    """A node and all that is under it, but for the names of keyword arguments."""
    yield node
    if isinstance(node, Call):
        for argument in node.arguments[1:] if node.function == "=" else node.arguments:
            yield from walk(argument)


def parse(text: str) -> tuple[Node, Node]:
    """The two sides of a formula.

    >>> print(*parse("log(`net pay`) ~ age + I(age**2 / 1e2) + (1|firm)"), sep=" ~ ")
    log(net pay) ~ age + I(age^2 / 100) + (1 | firm)
    """
    if not isinstance(text, str):
        raise InputError(f"The formula comes first, as text, but got a {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"A formula can have at most {MAX_CHARACTERS:,} characters.")
    try:
        tree = _tree(text)
        _require_brackets(text)
        if _depth(tree) > MAX_DEPTH:
            raise RecursionError
    except FormulaicError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"The formula cannot be read. {reason} {BACKTICKS}") from None
    except RecursionError:
        raise InputError("The formula is nested too deeply.") from None
    match tree:
        case Call("~", (left, right)) if not is_call(left, "~"):
            return left, right
    raise InputError(f"A formula is 'outcome ~ predictors', with one ~, but this is {text!r}.")


class _Grammar(OperatorResolver):  # type: ignore[misc]  # formulaic ships no types
    @property
    def operators(self) -> list[Operator]:
        def operator(symbol: str, rank: int) -> Operator:
            side = "right" if rank == PRECEDENCE["^"] else "left"
            if symbol in SIGNS.values():
                return Operator(symbol, arity=1, precedence=rank, fixity="prefix")
            return Operator(symbol, arity=2, precedence=rank, associativity=side)

        return [operator(symbol, rank) for symbol, rank in PRECEDENCE.items()]


def _tree(text: str) -> Node:
    parsed = tokens_to_ast(_tokens(text), _Grammar())
    if parsed is None:
        raise InputError("The formula, or a pair of brackets in it, is empty.")
    return _node(parsed)


def _depth(node: Node) -> int:
    return 1 + max(map(_depth, node.arguments)) if isinstance(node, Call) else 0


def _tokens(text: str) -> list[Token]:
    """formulaic's tokens, with each operator and sign apart, and a number such as 1e-6 whole."""
    tokens: list[Token] = []
    for token in tokenize(text):
        if token.kind is Token.Kind.OPERATOR:
            for symbol in SYMBOL.findall(token.token):  # neighbours come as one, as in "~ -1"
                tokens.append(_operator(symbol, tokens[-1] if tokens else None))
        elif SPLIT_NUMBER.fullmatch(number := " ".join(t.token for t in [*tokens[-2:], token])):
            tokens[-2:] = [Token(number.replace(" ", ""), kind="value")]
        else:
            tokens.append(token)
    return tokens


def _operator(symbol: str, previous: Token | None) -> Token:
    if symbol not in PRECEDENCE:
        raise InputError(f"A formula cannot hold {symbol!r}. {BACKTICKS}")
    starts = previous is None or previous.kind is Token.Kind.OPERATOR or previous.token == "("
    return Token(SIGNS.get(symbol, symbol) if starts else symbol, kind="operator")


def _node(parsed: Token | ASTNode[object]) -> Node:
    if isinstance(parsed, Token):
        return _leaf(parsed)
    symbol = parsed.operator.symbol
    if symbol in SIGNS.values():
        return _signed(symbol, _node(parsed.args[0]))
    if symbol not in ("+", "-", ","):
        return Call("^" if symbol == "**" else symbol, tuple(map(_node, parsed.args)))
    chain, parts = (",",) if symbol == "," else ("+", "-"), []
    while isinstance(parsed, ASTNode) and parsed.operator.symbol in chain:
        parts.append(_signed(parsed.operator.symbol, _node(parsed.args[1])))
        parsed = parsed.args[0]
    return Call(chain[0], (_node(parsed), *reversed(parts)))


def _signed(symbol: str, node: Node) -> Node:
    return Call("-", (node,)) if symbol in ("-", SIGNS["-"]) else node


def _leaf(token: Token) -> Node:
    text = token.token
    opening = (token.source or " ")[token.source_start or 0]
    if opening == "`":
        return Name(text)
    if opening == "{":
        return Call("I", (_tree(text),))
    if token.kind is Token.Kind.PYTHON:
        return _call(text)
    if text[0] in "'\"":
        return Constant(text[1:-1])
    if NUMBER.fullmatch(text):
        return Constant(float(text))
    return Constant(TRUTHS[text]) if text in TRUTHS else Name(text)


def _call(text: str) -> Call:
    """function(arguments), or column['level'] for whether a column has that level."""
    if found := re.fullmatch(r"([\w.]+)\[(.*)\]", text, re.DOTALL):
        return Call("==", (Name(found[1]), Constant(found[2].strip("'\""))))
    if not (found := re.fullmatch(r"([\w.]+)\((.*)\)", text, re.DOTALL)):
        raise InputError(f"{text} cannot be read as a function and its arguments. {BACKTICKS}")
    match _tree(found[2]):
        case Call(",", arguments):
            return Call(found[1], arguments)
        case argument:
            return Call(found[1], (argument,))


def _require_brackets(text: str) -> None:
    """Without them, `y ~ x + 1 | g` would leave x no coefficient of its own."""
    depth, is_right = 0, False
    for token in tokenize(text):
        if token.kind is Token.Kind.CONTEXT:
            depth += 1 if token.token in "([" else -1
        elif token.kind is Token.Kind.OPERATOR:
            is_right |= "~" in token.token
            if is_right and depth == 0 and "|" in token.token:
                raise InputError("A group term goes in brackets: y ~ x + (1 | group).")
