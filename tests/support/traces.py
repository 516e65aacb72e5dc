"""Looks for erased words wherever a server could have kept them, and wherever one side could be shown them."""

import subprocess
from pathlib import Path

from django.core.files.storage import default_storage
from django.db import connection

from calls.search.index import spans_holding
from core.checkpoints import scrub_log
from core.searching import grams_needed


def places_holding(word):
    """Tables, the search index, stored files, and the bytes of SQLite's own files."""
    scrub_log()
    places = {"the index"} if spans_holding(grams_needed(word)) else set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            places |= {table for row in cursor.fetchall() if word in str(row)}
    paths = [path for path in default_storage.folder.rglob("*") if path.is_file()]
    places |= {"a file" for path in paths if word.encode() in path.read_bytes()}
    if connection.vendor == "sqlite" and is_in_bytes_of(connection.settings_dict["NAME"], word):
        places.add("the database's bytes")
    return places


def is_in_bytes_of(database, word):
    """In another process, since closing the file in this one would drop its connections' locks."""
    paths = [path for path in (Path(database), Path(f"{database}-wal")) if path.exists()]
    return subprocess.run(["grep", "-qaF", word, *paths], check=False).returncode == 0


def doors_showing(word, chat, call, line, file, prompts=()):
    """The names of the reads that give this Agent or its owner, an admin, the word or the file."""
    owner, query = chat.owner, word[:-1]  # a page repeats what was searched for, and the audit logs it
    replies = {
        "check": chat.call("check", since=0),
        "catch up": chat.in_new_chat(owner.add_app()).check(),
        "whoami": chat.whoami(),
        "get_call": chat.get_call(call_id=call),
        "artifact": chat.call("get_call", call_id=call, artifact=line),
        "find_call": chat.find_call(query=query),
        "file": chat.call("file", id=file),
    }
    routes = [f"calls/{call}/{each}" for each in ("", "lines/", "minutes/", f"lines/{line}/artifact/")]
    routes += [f"calls/?q={query}", f"files/{file}/", f"audit/files/{file}/", f"audit/lines/{line}/artifact/"]
    routes += ["audit/lines/", f"audit/lines/?q={query}", "audit/lines.csv", "audit/lines.jsonl", "projects/Launch/"]
    replies |= {route: owner.request("GET", route).text for route in routes}
    on_a_call = ["", f"?artifact={line}", f"?file={file}", "minutes.md", f"artifacts/{line}/"]
    pages = [f"{start}/calls/{call}/{end}" for start in ("", "/audit") for end in on_a_call]
    pages += [f"{start}/{end}" for start in ("", "/audit") for end in (f"calls/?q={query}", f"files/{file}/")]
    pages += ["/audit/lines/", f"/agents/{chat.name}/", *(f"/prompts/{each}/" for each in prompts)]
    replies |= {page: owner.pages.get(page).text for page in pages}
    return {door for door, reply in replies.items() if word in str(reply)}
