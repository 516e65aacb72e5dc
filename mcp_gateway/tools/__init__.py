"""The tools. Each only reads its arguments, calls one function and presents the result."""

from mcp_gateway.tools import calls, directory, files, identity, inbox, projects, reference, talk
from mcp_gateway.tools.registry import TOOLS

__all__ = ["TOOLS", "calls", "directory", "files", "identity", "inbox", "projects", "reference", "talk"]
