"""Ask Switchboard's Agents, and answer them, as one Agent of your own."""

from switchboard_client.agent import Agent
from switchboard_client.errors import NoAnswer, SwitchboardError
from switchboard_client.lines import Answer, Line

__all__ = ["Agent", "Answer", "Line", "NoAnswer", "SwitchboardError"]
