"""Whether an agent is told the condition that a check tests. It is read from words, so it errs towards no."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from herakit.engine.records.values import Json, leaves
from herakit.environments.certification.features import quantity
from herakit.environments.certification.moves import numbers_in
from herakit.environments.certification.scan import sentences_of
from herakit.environments.mutate.figures import NUMBER_WORDS, figures_in, forms_of
from herakit.environments.mutate.paraphrases import PARAPHRASES, in_plain_words
from herakit.environments.world.pairs import Instance
from herakit.environments.world.state import Step

# A description or a record states a condition only in a sentence with such a word.
_DEMANDING = re.compile(
    r"\b(if|unless|only|must\w*|never|not?|cannot|\w+n['\u2019]t|provid(ed|ing)|when|while|until|once|requir\w+|needs?|"
    r"within|(as|so) long as|(has|have) to|except|no one|nobody|nothing|(more|less|fewer|\w+er) than|"
    r"or (more|less|under|over|above|below|better|later|earlier)|at (most|least|the latest)|up to|before|may|should|"
    r"refus\w+|without|(that|which|who) (can|is|are|has|have)|shall|assuming|subject to|on condition|whose|"
    r"(make|be) sure|ensure|(check|confirm|verify) (that|the|first|it|they|he|she)|exceed\w*|"
    r"(above|below|over|under) \W?(the|its|their|\d+)|ineligible|forbid\w*|prohibit\w*|mandatory|otherwise)\b",
    re.I,
)
_POLICY = re.compile(
    r"polic|rule|guideline|terms|handbook|manual|procedure|regulation|protocol|requirement|criteria|playbook|by-?law",
    re.I,
)
_PARTS = re.compile(r"[;:,]|\b(?:and|or|but)\b|(?=\b(?:if|unless|provided|as long as)\b)", re.I)
_CLAUSES = re.compile(r"[;:,]|(?=\b(?:if|unless|provided|as long as)\b)", re.I)
_OBLIGING = re.compile(r"\b(if|unless|provided|as long as|must\w*|shall|(has|have|needs?) to)\b", re.I)
_A_STATE = re.compile(r"\b(is|are|was|were|has|have)(n['\u2019]t)?\b", re.I)
# Such a condition does not say what it takes to meet it.
_UNSPECIFIC = re.compile(
    rf"eligib|qualif|allow|permit|possib|appropriate|in order|{_POLICY.pattern}|"
    r"\b(you|I|ok|okay|fine|ready|can(not)?)\b",
    re.I,
)
# A policy may be a record of settings.
_SETTING = re.compile(r"^(max|min(imum|_|[A-Z])|requir|allowed|must)|(_l|L)imit|(_r|R)equired")
_CLAUSE = re.compile(
    r"^\W*\d+[.):]\s|(\b(rule|section|policy|regulation|reg|clause|article|step)\.?|§|#)\s*\d+(\.\d+)*", re.I
)
# "As long as" is about length only in a comparison.
_NO_LENGTH = re.compile(r"\b((?<!least )(?<!most )(?<!twice )(?<!\bbe )(as|so) long as|no longer)\b", re.I)
_FILLERS = """
a an the is are was were be been being has have had it its this that these those there of to in on at by for from
with as and or not no nor nobody none never any some all each every than then so if yet still already does do did
can may must will would should they their them we our you your one more less fewer most least under over above
below within up out too very per into id status state type kind date day time number count value flag record
pct percent kg lb km mi cm mm ha ml true false ok get list find show read total amount max min who which what when
"""
# These only share their stems with fillers.
_STATES = ("ready", "flagged", "listed", "recorded", "counted")
# Words in one line count as the same word.
_ALIKE = """
capacity carry fit room seat space big large
own owner belong theirs
expire expiry expiration valid lapse current
enough sufficient cover afford
stock available availability free vacant
authenticate verify verification identify identity
approve approval authorize authorise authorization authorisation permit permission
limit exceed ceiling cap maximum
pay paid unpaid payment
overlap clash conflict
owe owed owing arrears behind debt overdue outstanding unsettled
licence license licensed
certificate certified qualified qualification accredited trained
consent agree
suspend freeze frozen block bar barred ban banned
age old older aged
weigh weight heavy heavier
finish complete done
length long longer
width wide
depth deep
height tall
"""
# These say when a check holds, and not what it is about.
_VAGUE = "before after earlier previous prior again exist someone somebody anyone other another same right good fine"

# Unlike the other fillers, these mean nothing in a phrase either.
_GRAMMAR = """
a an the is are was were be been has have had it its this that there of to in on at by for from with as and or not no
than do does can may must will they their he his she her we our you your any all one more less least most up id
"""


def stem(word: str) -> str:
    bare = re.sub(
        r"(?<=\w{4})([ae]nce|ment|ature|ation|al)s?$|(?<=\w{3})(ies|ied|ing|ed|es|s|e|y)$", "", word
    )
    return re.sub(r"(\w)\1$", r"\1", bare)[:6]


_SKIPPED = {stem(word) for word in (*_FILLERS.split(), *NUMBER_WORDS)}
_STANDS_FOR = {stem(word): stem(line.split()[0]) for line in _ALIKE.splitlines() for word in line.split()}


def _lowered(text: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _NO_LENGTH.sub(" ", text)).casefold()


def _phrases_in(text: str) -> set[tuple[str, str]]:
    """Neighbouring words, as "still out" and "days off" mean what neither word does alone."""
    words = re.findall(r"[^\W_]+|[.,;:]", _lowered(text))
    pairs = (pair for pair in pairwise(words) if all(map(str.isalnum, pair)))
    return {(a.removesuffix("s"), b.removesuffix("s")) for a, b in pairs if not {a, b} & {*_GRAMMAR.split()}}


def terms_of(text: str) -> set[str]:
    """The words of a text or a name that carry its meaning."""
    words = re.findall(r"[^\W\d_]{2,}", _lowered(text))
    terms = (stem(word) for word in words if stem(word) not in _SKIPPED or word in _STATES)
    return {_STANDS_FOR.get(term, term) for term in terms}


def asserted_in(text: str) -> set[str]:
    """The terms of the clauses that set no condition."""
    clauses = (clause for sentence in sentences_of(text) for clause in _CLAUSES.split(sentence))
    return terms_of(" ".join(clause for clause in clauses if not _DEMANDING.search(clause)))


def have_a_word_in_common(one: str, other: str) -> bool:
    return not terms_of(one).isdisjoint(terms_of(other))


def limits_in(check: str) -> list[float]:
    """The numbers in a check's name, other than that of the rule which it cites."""
    return numbers_in(_CLAUSE.sub(" ", check))


_SENSES = [terms_of(line) for line in PARAPHRASES.splitlines()]


def _with_paraphrases(terms: set[str]) -> set[str]:
    return terms.union(*(sense for sense in _SENSES if sense & terms))


class Told:
    """The request, the instructions, the tools' descriptions, and any policy that a lookup serves."""

    def __init__(self, instance: Instance, followed: Sequence[Step], crawled: Iterable[Step]) -> None:
        self._instance, self._followed, self._crawled = instance, followed, crawled

    def without(self, texts: Iterable[Json]) -> "Told":
        """What is left to tell the agent once these texts of the records are gone."""
        gone = {sentence for text in texts if isinstance(text, str) for sentence in sentences_of(text)}
        if gone.isdisjoint(self._said):
            return self
        rest = Told(self._instance, self._followed, ())
        rest._said = {sentence: binds for sentence, binds in self._said.items() if sentence not in gone}
        return rest

    def states(self, check: str, field: str, values: Iterable[Json], limits: Collection[float]) -> bool:
        """Whether one sentence has half of the check's own words, the field's name, or a deciding value or limit."""
        words, named = terms_of(check) - terms_of(_VAGUE) or terms_of(check), terms_of(field) - self._subjects
        own = words - self._subjects
        texts = (value for value in values if isinstance(value, str) and quantity(value) is None)
        decisive = [found for text in texts if not re.search(r"\d", text) and (found := terms_of(text))]
        # The word "one" stands in many sentences by chance.
        telling = {limit for limit in limits if abs(limit) not in (0, 1) or not own}
        for (said, demanding), sentence in zip(self._sentences, self._said, strict=True):
            if demanding and not telling.isdisjoint(figures_in(sentence)):
                return True
            # A request that asks for the price does not thereby set a condition on it.
            said = said if demanding else said - self._asked
            if own and 2 * len(own & said) >= len(own):
                return True
            if any(terms and terms <= said for terms in (named, *decisive)):
                return True
            if demanding and named and 2 * len(named & said) >= len(named):
                return True
            if demanding and words and not own and words <= said:
                return True
        return False

    def singles_out(self, words: str, others: Sequence[str]) -> bool:
        """Whether a sentence that sets a condition has one of a check's `words`, or its like.

        A word that the task's other checks have too may be there for their sake, and does not count.
        """
        taken = self._subjects | terms_of(" ".join((*others, _VAGUE)))
        own = _with_paraphrases(terms_of(words) - taken) - taken - self._asked
        return any(
            demanding and own & terms_of(in_plain_words(said)) for said, demanding in self._said.items()
        )

    def quotes(self, names: Iterable[str], others: Sequence[str]) -> bool:
        """Whether a sentence that sets a condition has a phrase of these names, which no other check has."""
        phrases = {phrase for name in names for phrase in _phrases_in(name)} - _phrases_in(". ".join(others))
        taken = self._subjects | self._asked | terms_of(" ".join((*others, _VAGUE)))
        own = {phrase for phrase in phrases if taken.isdisjoint(terms_of(" ".join(phrase)))}
        return any(demanding and own & _phrases_in(said) for said, demanding in self._said.items())

    def leaves_a_condition_for(self, about: str, others: Sequence[str]) -> bool:
        """Whether a condition with a word of `about` is told that none of the other checks accounts for.

        There must be as many such conditions as there are checks whose words no condition has.
        """
        claims = [_with_paraphrases(terms_of(words) - self._subjects) for words in others]
        sentences = [in_plain_words(sentence) for sentence, demanding in self._said.items() if demanding]
        parts = (part for sentence in sentences for part in _obligations_in(sentence))
        conditions = [terms_of(part) for part in parts if not _UNSPECIFIC.search(part)]
        left = [
            terms
            for terms in conditions
            if terms - self._subjects and not any(terms & claim for claim in claims)
        ]
        said = terms_of(" ".join(sentences))
        untold = sum(said.isdisjoint(claim) for claim in claims)
        return len(left) > untold and any(terms & terms_of(about) for terms in left)

    def forbids_repeating(self) -> bool:
        """Whether a condition speaks of the task's own action as done, as in "if nobody has been assigned"."""
        verbs = terms_of(" ".join(step.call.name for step in self._followed if step.patch))
        done = r"(?:\b(?:not|no one|nobody|never|already|unless)\b|n['\u2019]t)(?: \w+){0,3}? (\w+ed|paid|sent|sold)\b"
        return any(verbs & terms_of(word) for said in self._said for word in re.findall(done, said, re.I))

    def gives(self, number: float, shown: Collection[Json] = ()) -> bool:
        return number in shown or not forms_of(number).isdisjoint(self._numbers)

    @cached_property
    def _subjects(self) -> set[str]:
        """What every sentence about the task would name: its tables and its actions."""
        called = (step.call.name for step in self._followed if step.patch)
        return terms_of(" ".join((*self._instance.view.truth, *called)))

    @cached_property
    def _asked(self) -> set[str]:
        return terms_of(" ".join(self._instance.task.fields))

    @cached_property
    def _sentences(self) -> list[tuple[set[str], bool]]:
        return [(terms_of(sentence), demanding) for sentence, demanding in self._said.items()]

    @cached_property
    def _numbers(self) -> set[float]:
        return figures_in(" ".join(self._said))

    @cached_property
    def _said(self) -> dict[str, bool]:
        """Each sentence, and whether it sets a condition. All do in a policy that the reference reads."""
        brief, called = self._instance.brief, {step.call.name for step in self._followed}
        served = (*self._followed, *filter(self._is_a_policy, self._crawled))
        direct, indirect = [brief.request, brief.instructions], list(_texts_in(served))
        for tool in brief.tools:
            texts = [text for keys, text in leaves(tool.parameters) if keys[-1] == "description"]
            # What another action requires says nothing of this one.
            if tool.kind == "lookup" or tool.name in called:
                (indirect if tool.kind == "lookup" else direct).extend([tool.description, *map(str, texts)])
        found = {s: bool(_DEMANDING.search(s)) for text in direct for s in sentences_of(text)}
        found |= {s: True for text in indirect for s in sentences_of(text) if _DEMANDING.search(s)}
        policies = list(filter(self._is_a_policy, self._followed))
        binding = (s for text in (*_texts_in(policies), *_settings_in(policies)) for s in sentences_of(text))
        return found | dict.fromkeys(binding, True)

    def _is_a_policy(self, step: Step) -> bool:
        tool = self._instance.env.tools.get(step.call.name)
        return bool(tool and not step.patch and _POLICY.search(tool.spec.name + tool.spec.description))


def _obligations_in(sentence: str) -> Iterator[str]:
    """In "if A and B", both are."""
    for clause in _CLAUSES.split(sentence):
        parts = _PARTS.split(clause)
        for n, part in enumerate(parts):
            if _OBLIGING.search(part) or (_OBLIGING.match(clause) and n and _A_STATE.search(part)):
                yield part


def _texts_in(steps: Iterable[Step]) -> Iterator[str]:
    for step in steps:
        texts = (leaf for _, leaf in leaves(step.result.value) if isinstance(leaf, str))
        yield from (text for text in texts if text.count(" ") > 2 and not step.result.error)


def _settings_in(steps: Iterable[Step]) -> Iterator[str]:
    for keys, value in (leaf for step in steps for leaf in leaves(step.result.value)):
        if value and any(map(_SETTING.search, keys)):
            yield f"{' '.join(keys)} {value}"
