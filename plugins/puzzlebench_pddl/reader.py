"""Reads PDDL: STRIPS with types, constants, negative conditions, equality and action costs.

Costs are accepted and dropped. Any other feature is refused by name, with its line. Case does not
matter, and `:requirements` are not checked, since real files omit those that they use.
"""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from puzzlebench.api import UserError
from puzzlebench_pddl.task import EQUALS, OBJECT, Action, Atom, Domain, Literal, Task, Typed, Types

MOST_DEPTH = 100
MOST_NAMES = 10_000  # objects, predicates or actions
MOST_TYPES = 300
MOST_PARAMETERS = 31
MOST_CONDITIONS = 1000  # of one action

_TOKEN = re.compile(r"[()]|\??[^\s()?]++|\?")  # real files write (aircraft?a)
_NAME = re.compile(r"\w[\w.-]{0,199}")
_FEATURES = {
    "disjunctions": ("or", "imply"),
    "quantifiers": ("forall", "exists", ":vars"),
    "conditional effects": ("when",),
    "derived predicates": (":derived", ":axiom"),
    "durative actions": (":durative-action",),
    "timed initial literals": ("at",),
    "processes and events": (":process", ":event"),
    "preferences": ("preference",),
    "constraints": (":constraints",),
    "uncertainty": ("oneof", "probabilistic", "unknown", ":observe"),
    "task hierarchies": (":task", ":method", ":htn"),
    "metrics other than the total cost": (":metric",),
    "numeric or object fluents": (
        *("=", "<", ">", "<=", ">=", "assign"),
        *("increase", "decrease", "scale-up", "scale-down"),
    ),
}
_FEATURE_OF = {word: feature for feature, words in _FEATURES.items() for word in words}
_COST_METRICS = (
    ["minimize", ["total-cost"]],
    ["minimize", "total-cost"],
    ["minimize", ["total-time"]],
)


class Word(str):
    line: int


class Form(list["Word | Form"]):
    """What stands between a pair of brackets."""

    line: int

    @property
    def head(self) -> str:
        return self[0] if self and isinstance(self[0], Word) else ""


class _Mistake(Exception):
    def __init__(self, where: Word | Form | int, problem: str) -> None:
        super().__init__(f"line {where if isinstance(where, int) else where.line}: {problem}")


class Source(NamedTuple):
    name: str  # for messages
    text: str


def read_task(domain: Source, problem: Source) -> Task:
    """Return the task, or raise a UserError that names the file and the line."""
    source = domain
    try:
        parsed, borrowed = _read_domain(domain.text)
        source = problem
        task = _read_problem(problem.text, parsed)
        source = domain
        for word in borrowed:
            if word not in task.all_objects:
                raise _Mistake(word, f"{word} is no constant, and no object of {problem.name}")
    except _Mistake as mistake:
        raise UserError(f"{source.name}, {mistake}") from None
    return task


def _forms(text: str) -> Form:
    form = Form()
    form.line = 1
    around: list[Form] = []
    for number, line in enumerate(text.lower().split("\n"), 1):
        for token in _TOKEN.findall(line.partition(";")[0]):
            if token == ")":
                if not around:
                    raise _Mistake(number, "a ) closes nothing")
                form = around.pop()
                continue
            item = Form() if token == "(" else Word(token)
            item.line = number
            form.append(item)
            if isinstance(item, Form):
                if len(around) == MOST_DEPTH:
                    raise _Mistake(number, f"brackets are nested more than {MOST_DEPTH} deep")
                around.append(form)
                form = item
    if around:
        raise _Mistake(form, "a ( is never closed")
    return form


def _sections(text: str, kind: str, known: Container[str]) -> tuple[str, dict[str, list[Form]]]:
    """Return the name in `(define (KIND name) ...)`, and its sections by their keyword."""
    whole = _forms(text)
    forms = [one for one in whole if not (isinstance(one, Form) and one.head == "in-package")]
    match forms:
        case [["define", [Word() as found, name], *rest]] if found == kind:
            sections: dict[str, list[Form]] = {}
            for section in map(_form, rest):
                if section.head not in known:
                    raise _unexpected(section, f"a section of a {kind}")
                sections.setdefault(section.head, []).append(section)
            return _name(name), sections
        case [["define", [Word() as found, _], *_]] if found in ("domain", "problem"):
            raise _Mistake(found, f"this is a {found}, where a {kind} is needed")
        case [["define", *_], extra, *_]:
            raise _Mistake(extra, "this follows the end of (define ...); is there a ) too many?")
    raise _Mistake(forms[0] if forms else whole, f"expected (define ({kind} NAME) ...)")


def _contents(sections: Mapping[str, Sequence[Form]], keyword: str) -> list[Word | Form]:
    return [item for section in sections.get(keyword, ()) for item in section[1:]]


def _shown(item: Word | Form) -> str:
    return repr(item[:60]) if isinstance(item, Word) else f"({item.head[:60]} ...)"


def _unexpected(item: Word | Form, wanted: str) -> _Mistake:
    word = item.head if isinstance(item, Form) else item
    if word in _FEATURE_OF:
        return _unsupported(item, word)
    return _Mistake(item, f"{_shown(item)} is not {wanted}")


def _unsupported(where: Word | Form, word: str) -> _Mistake:
    return _Mistake(
        where,
        f"`{word}` is not supported ({_FEATURE_OF[word]}); only STRIPS is, with types, constants, "
        "negative conditions, equality and action costs",
    )


def _form(item: Word | Form) -> Form:
    if not isinstance(item, Form):
        raise _Mistake(item, f"expected a ( where {_shown(item)} is")
    return item


def _name(item: Word | Form, prefix: str = "") -> str:
    if isinstance(item, Word) and item.startswith(prefix) and _NAME.fullmatch(item, len(prefix)):
        return str(item)
    raise _Mistake(item, f"{_shown(item)} is not {'a ?variable' if prefix else 'a name'}")


def _at_most(limit: int, count: int, things: str, where: Word | Form) -> None:
    if count > limit:
        raise _Mistake(where, f"there are more than {limit:,} {things}, which is the limit")


def _typed(
    items: Sequence[Word | Form], types: Container[str] | None, prefix: str = ""
) -> Iterator[tuple[str, Types]]:
    """Read `a b - type c`. If `types` is None, a type need not have been declared."""
    names: list[str] = []
    rest = iter(items)
    for item in rest:
        if not (isinstance(item, Word) and item.startswith("-")):
            names.append(_name(item, prefix))
            continue
        attached = Word(item[1:])  # as in `?t -truck`
        attached.line = item.line
        given = attached or next(rest, item)
        words = given[1:] if isinstance(given, Form) and given.head == "either" else []
        own = tuple(dict.fromkeys(map(_name, words or [given])))
        for name in own:
            if types is not None and name != OBJECT and name not in types:
                raise _Mistake(given, f"the type {name} is not declared in :types")
        yield from ((name, own) for name in names)
        names = []
    yield from ((name, (OBJECT,)) for name in names)


def _declared(items: Sequence[Word | Form], types: Container[str] | None) -> dict[str, Types]:
    """Read a typed list. A name that is declared twice has both types."""
    declared: dict[str, Types] = {}
    for name, own in _typed(items, types):
        declared[name] = _joined(declared[name], own) if name in declared else own
        _at_most(MOST_TYPES, len(declared[name]), "types", items[0])
        _at_most(MOST_NAMES, len(declared), "names in this list", items[0])
    return declared


def _joined(first: Types, second: Types) -> Types:
    both = dict.fromkeys(first + second)
    return tuple(name for name in both if name != OBJECT) or (OBJECT,)


def _types(sections: Mapping[str, Sequence[Form]]) -> Typed:
    types = _declared(_contents(sections, ":types"), None)
    for parent in [parent for parents in types.values() for parent in parents]:
        types.setdefault(parent, (OBJECT,))
    types.pop(OBJECT, None)
    for section in sections.get(":types", ()):
        _at_most(MOST_TYPES, len(types), "types", section)
    return types


class _Scope(NamedTuple):
    """What the atoms of an action or a problem may name."""

    predicates: Mapping[str, Sequence[object]]
    terms: Container[str]
    # In a domain, the objects that it leaves to its problems to declare, as some real ones do.
    borrowed: list[Word] | None = None

    def atom(self, form: Form, *, equality: bool = False) -> Atom:
        name, arguments = form.head, form[1:]
        if name not in self.predicates and not (equality and name == EQUALS):
            raise _unexpected(form, "a declared predicate") if name != "at" else _no_at(form)
        for argument in arguments:
            if isinstance(argument, Form):
                raise _unsupported(form, name if name in _FEATURE_OF else EQUALS)
        arity = 2 if name == EQUALS else len(self.predicates[name])
        if len(arguments) != arity:
            raise _Mistake(form, f"{name} takes {arity} arguments, not {len(arguments)}")
        return (str(name), *map(self._term, arguments))

    def _term(self, word: Word | Form) -> str:
        assert isinstance(word, Word)
        if word not in self.terms:
            if self.borrowed is None or word.startswith("?"):
                raise _Mistake(word, f"{_shown(word)} is not declared")
            self.borrowed.append(word)
        return str(word)

    def literals(self, item: Word | Form, *, effect: bool, holds: bool = True) -> Iterator[Literal]:
        match form := _form(item):
            case []:
                pass
            case ["and", *parts]:
                if not holds and len(parts) != 1:
                    raise _unsupported(form, "or")
                for part in parts:
                    yield from self.literals(part, effect=effect, holds=holds)
            case ["not", part]:
                yield from self.literals(part, effect=effect, holds=not holds)
            case ["increase", ["total-cost"] | "total-cost", _] if effect:
                pass
            case _:
                yield Literal(self.atom(_form(item), equality=not effect), holds)


def _no_at(form: Form) -> _Mistake:
    """Tell a timed literal from the common predicate `at`."""
    if isinstance(form[-1], Form):
        return _unsupported(form, "at")
    return _Mistake(form, "(at ...) is not a declared predicate")


@lru_cache(maxsize=32)
def _read_domain(text: str) -> tuple[Domain, Sequence[Word]]:
    known = (":requirements", ":types", ":constants", ":predicates", ":functions", ":action")
    name, sections = _sections(text, "domain", known)
    types = _types(sections)
    constants = _declared(_contents(sections, ":constants"), types)
    predicates: dict[str, Sequence[tuple[str, Types]]] = {}
    for form in map(_form, _contents(sections, ":predicates")):
        predicate, variables = _name(form[0] if form else form), list(_typed(form[1:], types, "?"))
        if len(predicates.setdefault(predicate, variables)) != len(variables):
            raise _Mistake(form, f"the predicate {predicate} is declared twice")
        if predicate in ("and", "not"):
            raise _Mistake(form, f"a predicate cannot be named {predicate}")
        _at_most(MOST_PARAMETERS, len(variables), "arguments", form)
        _at_most(MOST_NAMES, len(predicates), "predicates", form)
    actions: dict[str, Action] = {}
    borrowed: list[Word] = []
    for form in sections.get(":action", ()):
        action = _name(form[1] if len(form) > 1 else form)
        if action in actions:
            raise _Mistake(form, f"the action {action} is defined twice")
        actions[action] = _read_action(form, types, _Scope(predicates, (), borrowed))
        _at_most(MOST_NAMES, len(actions), "actions", form)
    has_costs = ":functions" in sections
    return Domain(name, types, constants, predicates, actions, has_costs), borrowed


def _read_action(form: Form, types: Typed, scope: _Scope) -> Action:
    parts: dict[str, Form] = {}
    for index in range(2, len(form), 2):
        keyword = form[index]
        if not isinstance(keyword, Word) or keyword not in (
            ":parameters",
            ":precondition",
            ":effect",
        ):
            raise _unexpected(keyword, ":parameters, :precondition or :effect")
        if keyword in parts or index + 1 == len(form):
            raise _Mistake(keyword, f"an action has one {keyword}, with a list after it")
        parts[keyword] = _form(form[index + 1])
    variables = list(_typed(parts.get(":parameters", ()), types, "?"))
    parameters = dict(variables)
    if len(parameters) != len(variables):
        raise _Mistake(parts[":parameters"], "two parameters have the same name")
    scope = scope._replace(terms=parameters)
    conditions = list(scope.literals(parts.get(":precondition", Form()), effect=False))
    effects = list(scope.literals(parts.get(":effect", Form()), effect=True))
    _at_most(MOST_PARAMETERS, len(parameters), "parameters", form)
    _at_most(MOST_CONDITIONS, len(conditions), "conditions in this action", form)
    return Action(parameters, conditions, effects)


def _read_problem(text: str, domain: Domain) -> Task:
    known = (":domain", ":requirements", ":objects", ":init", ":goal", ":metric", ":length")
    name, sections = _sections(text, "problem", known)
    for word in _contents(sections, ":domain"):
        if word != domain.name:
            raise _Mistake(word, f"it is for the domain {_shown(word)}, not for {domain.name!r}")
    for metric in sections.get(":metric", ()):
        if metric[1:] not in _COST_METRICS:
            raise _unsupported(metric, ":metric")
    objects = _declared(_contents(sections, ":objects"), domain.types)
    for constant in objects.keys() & domain.constants.keys():
        objects[constant] = _joined(domain.constants[constant], objects[constant])
        if objects[constant] == domain.constants[constant]:
            del objects[constant]
    scope = _Scope(domain.predicates, {*domain.constants, *objects})
    if ":goal" not in sections:
        raise _Mistake(1, "the problem has no :goal")
    goal = [
        literal
        for item in _contents(sections, ":goal")
        for literal in scope.literals(item, effect=False)
    ]
    init = _read_init(_contents(sections, ":init"), scope)
    return Task(name, domain, objects, init, list(dict.fromkeys(goal)))


def _read_init(items: Sequence[Word | Form], scope: _Scope) -> list[Atom]:
    atoms: dict[Atom, None] = {}
    denied: dict[Atom, Form] = {}
    for form in map(_form, items):
        if form.head == "not" and len(form) == 2:
            denied[scope.atom(_form(form[1]))] = form
        elif not (form.head == EQUALS and len(form) == 3 and isinstance(form[1], Form)):  # a cost
            atoms[scope.atom(form)] = None
    for atom, form in denied.items():
        if atom in atoms:
            raise _Mistake(form, "the start says both that this holds and that it does not")
    return list(atoms)
