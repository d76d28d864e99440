"""PDDL as real files write it, what is refused, and files that are huge or broken."""

import re
from contextlib import suppress
from random import Random

import pytest

from puzzlebench.api import UserError
from puzzlebench_pddl.native import Grounded
from puzzlebench_pddl.solver import Solver
from puzzlebench_pddl.task import Scrambled, renamed, write_domain, write_problem
from tests.plugins.pddl.tasks import BURGLARY, HOUSE, random_pddl, task


def written(made):
    return write_domain(made.domain), write_problem(made)


def changed(old, new):
    assert old in HOUSE + BURGLARY
    return task(HOUSE.replace(old, new), BURGLARY.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("(:requirements :typing)", ""),
        (":typing", ":adl :fluents"),
        (":action walk", ":ACTION Walk"),
        ("(in ?from)", "(in?from)"),
        ("?k - key", "?k -key"),
        ("(define (domain", '; (a comment\n(in-package "PDDL")\n(define(domain'),
        ("(and (in hall) (has ?k))", "(and (and (in hall)) () (not (not (has ?k))))"),
        ("(locked vault)", "(locked vault) (not (locked hall)) (locked vault)"),
        ("cellar - room", "cellar hall - room"),
        ("\n", "\N{NO-BREAK SPACE}\t\n\n"),
    ],
)
def test_other_ways_to_write_the_same_task(old, new):
    assert written(changed(old, new)) == written(task())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("burglary", "7up"),
        ("(door ?a ?b - room)", "(door ?a ?a - room)"),
        ("brass", "key"),
        ("(:types room key)", "(:types room - place key - tool key - thing thing - key)"),
        ("(?k - key ?r", "(?k - (either key room) ?r"),
        ("(has ?k))\n", "(has brass))\n"),
        ("(:goal (in vault))", "(:goal (and (in vault) (not (locked vault)) (= hall hall)))"),
    ],
)
def test_oddities_of_real_files(old, new):
    made = changed(old, new)
    assert Solver(made).best.distance == 5
    assert written(task(*written(made))) == written(made)


def test_costs_are_read_and_steps_are_counted():
    costs = "(:functions (total-cost) - number (far ?a ?b - room) - number)\n  (:action walk"
    domain = HOUSE.replace("(:action walk", costs)
    domain = domain.replace(
        "(and (in ?to)", "(and (increase (total-cost) (far ?from ?to)) (in ?to)"
    )
    problem = BURGLARY.replace("(:init", "(:init (= (total-cost) 0) (= (far hall study) 9.5)")
    problem = problem.replace("(:goal", "(:metric minimize (total-cost)) (:goal")
    note = "; Action costs are left out, and every step counts as one.\n"
    assert written(task(domain, problem)) == (note + written(task())[0], written(task())[1])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(in hall) (has ?k)", "(or (in hall) (has ?k))", "d.pddl, line 17: `or` .*disjunctions"),
        ("(in hall) (has ?k)", "(not (and (in hall) (has ?k)))", "line 17: .*disjunctions"),
        ("(in hall) (has ?k)", "(imply (in hall) (has ?k))", "line 17: `imply`"),
        ("(:goal (in vault))", "(:goal (exists (?r) (in ?r)))", "p.pddl, line 7: .*quantifiers"),
        (":effect (not (locked ?r))", ":effect (forall (?x) (in ?x))", "line 18: `forall`"),
        (":effect (not (locked ?r))", ":effect (when (in ?r) (has ?k))", "conditional effects"),
        (":effect (not (locked ?r))", ":effect (increase (fuel) 1)", "line 18: .*numeric"),
        ("(in hall) (has ?k)", "(> (fuel) 1)", "line 17: `>` .*numeric"),
        ("(in hall) (has ?k)", "(= (fuel) 1)", "line 17: `=` .*numeric"),
        ("(:action take", "(:derived (in ?r) (locked ?r)) (:action take", "line 11: .*derived"),
        ("(:action take", "(:durative-action take", "line 11: .*durative actions"),
        ("(:init", "(:init (at 10 (in hall))", "line 4: .*timed initial literals"),
        ("(:goal (in vault))", "(:goal (preference p (in vault)))", "preferences"),
        ("(:goal", "(:constraints (always (in hall))) (:goal", "line 7: .*constraints"),
        ("(:goal", "(:metric maximize (total-cost)) (:goal", "line 7: .*metrics other than"),
        ("(in hall) (has ?k)", "(hsa ?k)", r"line 17: \(hsa ...\) is not a declared predicate"),
        ("(in hall) (has ?k)", "(has ?k ?r)", "line 17: has takes 1 arguments, not 2"),
        ("(in hall) (has ?k)", "(has ?x)", r"line 17: '\?x' is not declared"),
        ("(in hall) (has ?k)", "(in attic)", "d.pddl, line 17: attic is no constant"),
        ("(locked vault)", "(locked attic)", "p.pddl, line 4: 'attic' is not declared"),
        ("(locked vault)", "(locked vault) (not (locked vault))", "line 4: the start says both"),
        ("brass - key", "brass - keys", "line 3: the type keys is not declared"),
        ("(:action take", "(:action walk", "line 11: the action walk is defined twice"),
        ("(?from ?to - room)", "(?to ?to - room)", "line 8: two parameters have the same name"),
        ("(:domain house)", "(:domain hut)", "line 2: it is for the domain 'hut'"),
        ("(:goal (in vault))", "", "the problem has no :goal"),
        ("(:goal (in vault))", "(:goal (in vault)", r"p.pddl, line 1: a \( is never closed"),
        ("(:goal (in vault))", "(:goal (in vault)))", r"line 7: a \) closes nothing"),
        ("(problem burglary)", "(domain burglary)", "this is a domain, where a problem is needed"),
        (BURGLARY, "", r"p.pddl, line 1: expected \(define \(problem NAME\)"),
        ("(:goal (in vault))", "(:goal" + " (and" * 100_000, "line 7: .*nested more than 100 deep"),
        ("study vault", " ".join(f"r{n}" for n in range(10_001)), "more than 10,000 names"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_refused(old, new, message):
    with pytest.raises(UserError, match=message):
        changed(old, new)


def test_what_is_written_is_read_back_and_scrambling_changes_only_names():
    for seed in range(60):
        made = task(*random_pddl(seed))
        assert Grounded(task(*written(made))).code == Grounded(made).code
        texts = written(renamed(made, Scrambled(Random(seed))))
        assert Grounded(task(*texts)).code == Grounded(made).code
        kept = set(re.findall(r"[^\s()]+", " ".join(texts))) & set(
            re.findall(r"[^\s()]+", " ".join(written(made)))
        )
        language = {"define", "domain", "problem", "and", "not", "either", "object", "-", "="}
        assert {word for word in kept if not word.startswith(":")} <= language


def mangled(text, rng):
    tokens = re.findall(r"[()]|[^\s()]+|\n", text)
    odd = ["(", ")", "()", "-", "?", "=", "either", "not", "and", "object", ":action", "\0", "é"]
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(tokens))
        word = tokens[at] not in "()"
        choices = [[], [rng.choice(odd)], [rng.choice(tokens)], ["(", tokens[at], ")"]]
        tokens[at : at + word] = rng.choice(choices)
    return " ".join(tokens)


def check_mangled(seed):
    """Return whether the files were read. If so, they must ground, and be read back the same."""
    rng = Random(seed)
    texts = list(rng.choice([(HOUSE, BURGLARY), random_pddl(seed)]))
    which = rng.randrange(2)
    texts[which] = mangled(texts[which], rng)
    made = None
    with suppress(UserError):
        made = task(*texts)
    if made:
        again = task(*written(made))
        assert written(again) == written(made), seed
        assert len({Grounded(one).solve(one.start, 100).distance for one in (made, again)}) == 1
    return made is not None


def test_a_mangled_file_is_read_or_refused():
    assert 30 < sum(map(check_mangled, range(600))) < 300
