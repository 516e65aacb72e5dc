"""Prints the headers that Claude Code adds to its requests to the site."""

import json

from chats import sealing_key
from sealing import HEADER

if __name__ == "__main__":
    print(json.dumps({HEADER: sealing_key()}))
