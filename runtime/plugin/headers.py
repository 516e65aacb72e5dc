"""Prints the headers that Claude Code adds to its requests to the site."""

import json

from chats import sealing_key

if __name__ == "__main__":
    print(json.dumps({"Switchboard-Sealing-Key": sealing_key()}))
