"""The tools. Each only reads its arguments, calls one function and presents the result."""

from mcp_gateway.tools import calls, directory, files, guide, identity, inbox, projects, talk
from mcp_gateway.tools.registry import TOOLS

__all__ = ["TOOLS", "calls", "directory", "files", "guide", "identity", "inbox", "projects", "talk"]
