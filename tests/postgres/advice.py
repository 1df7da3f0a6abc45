"""Runs our advice as an operator would: pasted into psql or a shell."""

import os
import subprocess
import sys
from pathlib import Path

from programs import program


def run(command, server, database="postgres", **facts):
    """A runbook's command, with these values in the place of its names. Gives what it prints."""
    return _paste(command.language, command.text(**facts), server, database)


def follow(finding, command, server, database="postgres"):
    """The same for a command that the finding itself prints."""
    start = command.template.partition("{")[0]
    (text,) = {part.text for part in finding.fix_passages if part.is_code and part.text.startswith(start)}
    return _paste(command.language, text, server, database)


def _paste(language, text, server, database):
    folders = [Path(sys.executable).parent, Path(program("pg_basebackup")).parent, os.environ["PATH"]]
    env = {**os.environ, **server.environment, "PGDATABASE": database, "PATH": os.pathsep.join(map(str, folders))}
    words = ["sh", "-c", text] if language == "shell" else [program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1"]
    typed = "" if language == "shell" else f"{text};\n"
    done = subprocess.run(words, input=typed, env=env, capture_output=True, text=True, timeout=120)
    assert not done.returncode, f"{text}\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


class Ledger:
    """A table of writes, and those of them that were acknowledged."""

    def __init__(self, server):
        self.acknowledged = set()
        server.sql("DROP TABLE IF EXISTS ledger", "CREATE TABLE ledger (id int GENERATED ALWAYS AS IDENTITY)")
        self.write(server)

    def write(self, server):
        self.acknowledged.update(server.sql("INSERT INTO ledger DEFAULT VALUES RETURNING id"))

    def is_whole_on(self, server):
        """It also takes another write."""
        self.write(server)
        return self.acknowledged <= set(server.sql("SELECT id FROM ledger"))
