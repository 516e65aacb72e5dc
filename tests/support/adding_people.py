"""`add_person` many times in one process, since starting the command costs far more than running it."""

import io
import json
import subprocess
import sys
import threading


class PersonAdder:
    """Starts its process when first asked. `options` are the server's, for `Popen`."""

    def __init__(self, options):
        self.options, self.process, self.turn = options, None, threading.Lock()

    def run(self, arguments, stdin):
        with self.turn:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.process = self.process or subprocess.Popen([sys.executable, "-m", __name__], **self.options, **pipes)
            print(json.dumps([arguments, stdin]), file=self.process.stdin, flush=True)
            printed = self.process.stdout.readline()
            assert printed, "add_person failed: see the captured stderr"
            return json.loads(printed)

    def close(self):
        with self.turn:
            if self.process:
                with self.process:
                    self.process.kill()
                self.process = None


def _add_people(requests):
    import django
    from django.core.management import call_command
    from django.db import connection

    django.setup()
    for request in requests:
        arguments, stdin = json.loads(request)
        sys.stdin, output = io.StringIO(stdin), io.StringIO()
        call_command(*arguments, stdout=output)
        connection.close()  # as the command's exit would
        print(json.dumps(output.getvalue()), flush=True)


if __name__ == "__main__":
    _add_people(sys.stdin)
