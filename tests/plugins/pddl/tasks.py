"""Small tasks, made by hand and at random, and a plain search to check the solver by."""

import math
from itertools import product
from random import Random

from puzzlebench.api import Anchor
from puzzlebench.play.loop import Opening
from puzzlebench.play.scripted import play_anchor
from puzzlebench_pddl.files import as_level
from puzzlebench_pddl.game import Pddl, PddlScorer
from puzzlebench_pddl.reader import Source, read_task
from puzzlebench_pddl.rules import PddlOptions
from puzzlebench_pddl.task import Illegal

GAME, SCORER = Pddl(), PddlScorer()

# The cellar has no way out, and the vault is locked.
HOUSE = """\
(define (domain house)
  (:requirements :typing)
  (:types room key)
  (:constants hall - room)
  (:predicates (in ?r - room) (door ?a ?b - room) (locked ?r - room)
               (lies ?k - key ?r - room) (has ?k - key))
  (:action walk
    :parameters (?from ?to - room)
    :precondition (and (in ?from) (door ?from ?to) (not (locked ?to)) (not (= ?from ?to)))
    :effect (and (in ?to) (not (in ?from))))
  (:action take
    :parameters (?k - key ?r - room)
    :precondition (and (in ?r) (lies ?k ?r))
    :effect (and (has ?k) (not (lies ?k ?r))))
  (:action unlock
    :parameters (?k - key ?r - room)
    :precondition (and (in hall) (has ?k))
    :effect (not (locked ?r))))
"""
BURGLARY = """\
(define (problem burglary)
  (:domain house)
  (:objects study vault cellar - room brass - key)
  (:init (in hall) (lies brass study) (locked vault)
         (door hall study) (door study hall) (door hall vault) (door vault hall)
         (door hall cellar))
  (:goal (in vault)))
"""
BEST = [
    "(walk hall study)",
    "(take brass study)",
    "(walk study hall)",
    "(unlock brass vault)",
    "(walk hall vault)",
]


def task(domain=HOUSE, problem=BURGLARY):
    return read_task(Source("d.pddl", domain), Source("p.pddl", problem))


def episode(*replies, level=None, **options):
    """Play replies, each given as text or as a list of steps, for as long as they last."""
    texts = iter([reply if isinstance(reply, str) else "\n".join(reply) for reply in replies])
    opening = Opening.of(GAME, "own", level or as_level(task(), "p"), PddlOptions(**options))
    return play_anchor(opening, Anchor("test", "", lambda *_: next(texts, "no more")), "")


def random_pddl(seed):
    """A domain and a problem with every feature that is read, and at most a few thousand states."""
    rng = Random(seed)
    arities = {"p": 0, "q": 1, "r": 1, "s": rng.choice([0, 1]), "fixed": 2}
    types = ["object", "big", "small", "tiny", "(either big tiny)"]

    def literals(count, terms, predicates, negated):
        written = []
        for name in rng.choices(predicates, k=count):
            atom = f"({' '.join([name, *rng.choices(terms, k=arities.get(name, 2))])})"
            written.append(f"(not {atom})" if rng.random() < negated else atom)
        return " ".join(written)

    actions = ""
    for number in range(rng.randint(3, 6)):
        variables = ["?x", "?y"][: rng.randint(0, 2)]
        terms = [*variables, *variables, "c"]
        actions += f"""
  (:action a{number}
    :parameters ({" ".join(f"{name} - {rng.choice(types)}" for name in variables)})
    :precondition (and {literals(rng.randint(0, 3), terms, [*"pqqrrs=", "fixed"], 0.3)})
    :effect (and {literals(rng.randint(1, 4), terms, "pqqrrs", 0.45)}))"""
    declared = (" ".join([name, *["?a", "?b"][:arity]]) for name, arity in arities.items())
    domain = f"""(define (domain random)
  (:types big small - object tiny - small)
  (:constants c - big)
  (:predicates {" ".join(f"({one})" for one in declared)}){actions})"""
    objects = ["c", "d", "e"]
    problem = f"""(define (problem random) (:domain random)
  (:objects d - small e - tiny)
  (:init {literals(rng.randint(2, 9), objects, [*"pqrs", "fixed", "fixed", "fixed"], 0)})
  (:goal (and {literals(rng.randint(2, 4), objects, "pqqrrs", 0.3)})))"""
    return domain, problem


def successors(task, state):
    for name, action in task.domain.actions.items():
        for objects in product(task.all_objects, repeat=len(action.parameters)):
            after = task.after(state, (name, *objects))
            if not isinstance(after, Illegal):
                yield after


def plain_distances(task):
    """Return every reachable state's distance, and its successors."""
    following, queue = {}, [task.start]
    for state in queue:
        if state not in following:
            following[state] = list(successors(task, state))
            queue += following[state]
    distances = {state: 0 if task.is_goal(state) else math.inf for state in following}
    for steps in range(len(following)):
        found = [
            state
            for state, after in following.items()
            if distances[state] == math.inf and any(distances[one] == steps for one in after)
        ]
        if not found:
            break
        distances |= dict.fromkeys(found, steps + 1)
    return distances, following


def is_valid(task, state, plan):
    for step in plan:
        state = task.after(state, step)
        if isinstance(state, Illegal):
            return False
    return task.is_goal(state)
