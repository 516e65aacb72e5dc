"""Which Agents a name, or a few words about one, could mean."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

import snowballstemmer

from agents.models import Agent
from agents.names import romanise, slug_of, unwrap, words_of
from core.text import fold

# In "Maya's agent" or "the AI of Maya", only "Maya" tells Agents apart.
_FILLER = {"s", "the", "of", "agent", "agents", "ai", "的"}
# "L'agent de Maya", "el agente de Maya". Dropped only as a whole phrase, since "Le" and "De" are also names.
_AGENT_OF = re.compile(r"^(?:(?:l|les?|la|el|o|der|die) )?(?:agente?s?|ia|ki) (?:d|de|du|di|do|da|von) ")


def telling_words(query: str) -> list[str]:
    return [word for word in _AGENT_OF.sub("", " ".join(words_of(query))).split() if word not in _FILLER]


def mentions(query: str, *texts: str) -> bool:
    """Whether each word of `query` is somewhere in these texts, as typed or in Latin letters."""
    haystack = fold(" ".join(texts))
    words = telling_words(query) or [query]
    return all(fold(word) in haystack or (romanise(word) or word) in haystack for word in words)


def named_exactly(query: str, agents: Iterable[Agent]) -> list[Agent]:
    """By address, or by the Agent's own name, which is part of its address."""
    query = unwrap(query).lower()
    if "@" in query:
        return [agent for agent in agents if agent.address == query]
    slug = slug_of(query)
    return [agent for agent in agents if agent.name == slug]


def is_name_of(query: str) -> Callable[[str], bool]:
    """A test of whether `query` is a person's first or whole name, alone or as in "Maya's agent"."""
    typed = {fold(" ".join(words)) for words in (words_of(query), telling_words(query))} - {""}

    def fits(person: str) -> bool:
        names = words_of(person), words_of(person.partition(" ")[0])
        return any(" ".join(map(spell, words)) in typed for words in names for spell in (fold, romanise))

    return fits


def matching_words(query: str, agents: Iterable[Agent], text_of: Callable[[Agent], str]) -> list[Agent]:
    """Those with every word of `query` in their name or their text: as whole words, or else as the starts of words."""
    wanted = [(fold(word), romanise(word)) for word in set(telling_words(query))]
    if "@" in query or not wanted:
        return []
    known = [(agent, agent.name.split("-"), _spellings(text_of(agent))) for agent in agents]

    def has_all(name: list[str], text: set[str], fits: Callable[[str, str], bool]) -> bool:
        # Only a slug is compared by sound: in a person's name, two characters that sound alike are two people.
        return all(
            any(fits(word, typed) for word in text) or (latin and any(fits(word, latin) for word in name))
            for typed, latin in wanted
        )

    for fits in (str.__eq__, str.startswith):
        if found := [agent for agent, name, text in known if has_all(name, text, fits)]:
            return found
    return []


def _spellings(text: str) -> set[str]:
    return {spell(word) for word in words_of(text) for spell in (fold, romanise)}


_COMMON = frozenset(
    [
        "a",
        "about",
        "an",
        "and",
        "any",
        "are",
        "at",
        "by",
        "can",
        "do",
        "does",
        "for",
        "from",
        "help",
        "i",
        "in",
        "is",
        "it",
        "me",
        "my",
        "of",
        "on",
        "or",
        "our",
        "the",
        "to",
        "we",
        "what",
        "which",
        "who",
        "with",
        "you",
        "agent",
        "agents",
        "au",
        "aux",
        "avec",
        "ce",
        "d",
        "de",
        "des",
        "du",
        "en",
        "est",
        "et",
        "l",
        "la",
        "le",
        "les",
        "mes",
        "mon",
        "pour",
        "qu",
        "que",
        "qui",
        "s",
        "se",
        "sur",
        "un",
        "une",
    ]
)


@functools.lru_cache(maxsize=20_000)
def _stems(word: str) -> frozenset[str]:
    """In both languages, with and without its accents, since nothing says which a purpose is written in."""
    stemmers = [snowballstemmer.stemmer(language) for language in ("english", "french")]
    return frozenset(fold(each.stemWord(spelling)) for each in stemmers for spelling in (word, fold(word)))


def ranked_by_stems(query: str, agents: Iterable[Agent], text_of: Callable[[Agent], str]) -> list[Agent]:
    """Those with any word of `query` in their name or their text, best first. A word that few have counts for more."""
    stems = {
        agent: {stem for word in words_of(f"{agent.name} {text_of(agent)}") for stem in _stems(word)}
        for agent in agents
    }
    scores: dict[Agent, float] = defaultdict(float)
    for word in set() if "@" in query else set(words_of(query)) - _COMMON:
        having = [agent for agent in stems if stems[agent] & _stems(word)]
        for agent in having:
            scores[agent] += 1 / len(having)
    return sorted(scores, key=lambda agent: (-scores[agent], agent.address))
