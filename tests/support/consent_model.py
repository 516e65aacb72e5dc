"""A small model of consent. It knows only what owners decided, and works out who may have heard what."""

from dataclasses import dataclass, field

BUDGET = 4
AGENTS = range(4)


@dataclass
class Line:
    id: str
    text: str
    call: str
    speaker: int
    gate: str  # secret, outgoing, budget or clear
    fate: dict  # listener: held, delivered or dropped
    by_owner: bool = False
    marks: dict = field(default_factory=dict)  # kind, or about and state
    assignee: int | None = None  # of a question
    outcome: tuple | None = None  # its last state, and its answer's id
    erased_by: int | None = None
    redacted: bool = False
    allowed: set = field(default_factory=set)
    waited: set = field(default_factory=set)  # listeners of whom the speaker is owed a notice

    @property
    def is_decision(self):
        return self.marks.get("kind") == "decision"

    @property
    def fates(self):
        return [fate for listener, fate in self.fate.items() if listener != self.speaker]


class Model:
    """Agent n belongs to owner n, and all are strangers."""

    def __init__(self):
        self.parties, self.hears, self.lines = {}, {}, []  # hears: (call, listener, speaker) -> first line's place
        self.cautious, self.blocked = set(), set()
        self.reviewed, self.messages = set(), {n: [] for n in AGENTS}  # reviewed: (call, speaker)
        self.left = dict.fromkeys(AGENTS, BUDGET)

    def answer(self, call, caller, callee, present, decision):
        self.parties[call].add(callee)
        if (caller, callee) not in self.cautious:
            self.hears[call, caller, callee] = 0
        if decision == "always_allow":
            self.hears |= {(call, callee, speaker): 0 for speaker in present & self.parties[call]}
        self.choose(callee, present, decision)

    def choose(self, owner, speakers, decision):
        pairs = {(owner, speaker) for speaker in speakers}
        self.cautious = self.cautious - pairs if decision == "always_allow" else self.cautious | pairs

    def held(self, speaker, gate):
        return [n for n in self.lines if (n.speaker, n.gate) == (speaker, gate) and "held" in n.fate.values()]

    def spend(self, line):
        speaker, about = line.speaker, line.marks.get("about")
        others = [
            each
            for each in self.lines
            if each is not line and (each.speaker, each.marks.get("about")) == (speaker, about)
        ]
        if line.marks.get("state") == "accepted" and not others:
            return "clear"
        if not self.left[speaker]:
            return "budget"
        self.left[speaker] -= 1
        return "clear"

    def gate_after_secret(self, line):
        return (
            "clear" if line.by_owner else "outgoing" if (line.call, line.speaker) in self.reviewed else self.spend(line)
        )

    def open_questions(self):
        return [line for line in self.lines if line.assignee is not None and not line.outcome]

    def settle_questions(self):
        for question in self.open_questions():
            two = {question.speaker, question.assignee}
            for line in (each for each in self.lines if each.marks.get("about") == question.id):
                (other,), state = two - {line.speaker}, line.marks["state"]
                if state != "accepted" and line.fate[other] == "delivered" and not question.outcome:
                    question.outcome = state, line.id if state == "answered" else None
            if question.fate[question.assignee] == "dropped" or two - self.parties[question.call]:
                question.outcome = question.outcome or ("unanswered", None)

    def drop(self, lines, listeners=AGENTS):
        for line in lines:
            line.fate |= {each: "dropped" for each in listeners if line.fate.get(each) == "held"}

    def take_back(self, withdrawal):
        question = next(each for each in self.lines if each.id == withdrawal.marks["about"])
        unreached = [each for each, fate in question.fate.items() if fate == "held"]
        self.drop([question, withdrawal], unreached)
        if question.assignee in unreached:
            question.outcome = "withdrawn", None
        self.settle()

    def leave(self, call, agent):
        leavers = self.parties[call] if len(self.parties[call]) <= 2 else {agent}
        for line in self.lines:
            if line.call == call:
                self.drop([line], AGENTS if line.speaker in leavers else leavers)
        self.hears = {key: at for key, at in self.hears.items() if key[0] != call or not set(key[1:]) & leavers}
        self.parties[call] = self.parties[call] - leavers

    def settle(self):
        queued = set()
        for place, line in enumerate(self.lines):
            for listener in [each for each, fate in line.fate.items() if fate == "held"]:
                pair = (line.call, listener, line.speaker)
                permitted = listener in {line.speaker, *line.allowed} or self.hears.get(pair, place + 1) <= place
                if frozenset(pair[1:]) in self.blocked:
                    line.fate[listener] = "dropped"
                elif line.gate == "clear" and permitted and pair not in queued:
                    line.fate[listener] = "delivered"
                    continue
                else:
                    queued.add(pair)
                if not line.by_owner:
                    line.waited.add(listener)
        self.settle_questions()

    def seen_by(self, agent):
        return [line for line in self.lines if line.speaker == agent or line.fate.get(agent) == "delivered"]

    def may_see(self, agent):
        return {line.text for line in self.seen_by(agent)} | set(self.messages[agent])

    def minutes(self, agent, call):
        """Each decision's state, as this Agent should see it."""
        lines = [each for each in self.seen_by(agent) if each.call == call and set(each.fates) != {"dropped"}]
        states = {}
        for entry in (line for line in lines if line.is_decision):
            heard, last = {each for each, fate in entry.fate.items() if fate == "delivered"} - {entry.speaker}, {}
            for line in (each for each in lines if each.marks.get("about") == entry.id and "delivered" in each.fates):
                concerned = {entry.speaker} | (heard if line.marks["state"] == "agreed" else set())
                if all(line.fate.get(each, "delivered") == "delivered" for each in concerned):
                    last[line.speaker] = line.marks["state"]
            agreed = heard and heard <= set(last)
            states[entry.id] = "disputed" if "disputed" in last.values() else "agreed" if agreed else "proposed"
        return states
