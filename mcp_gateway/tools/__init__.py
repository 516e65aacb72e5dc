"""The tools. Each only reads its arguments, calls one function and presents the result."""

from mcp_gateway.tools import calling, directory, files, identity, inbox, projects, reference, talking
from mcp_gateway.tools.registry import TOOLS

__all__ = ["TOOLS", "calling", "directory", "files", "identity", "inbox", "projects", "reference", "talking"]
