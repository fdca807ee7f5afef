"""Databases on the throwaway server in PGHOST, and a log of the statements that they ran."""

import json
import os
import subprocess
from typing import Any


class Failure(Exception):
    """The extension did not do what it must."""


class Session:
    """One psql process, so that the extension's caches and connections stay warm from call to call."""

    def __init__(self, database: str, log: list[str]) -> None:
        self.database, self.log = database, log
        self.psql = subprocess.Popen(
            ["psql", "-XAtq", "-d", database],
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self.run("SET client_min_messages = error")

    def attempt(self, sql: str) -> tuple[str, str]:
        """Returns the SQLSTATE and the output."""
        assert self.psql.stdin and self.psql.stdout
        self.psql.stdin.write(f"{sql};\n\\echo end :SQLSTATE\n")
        self.psql.stdin.flush()
        output = ""
        for line in self.psql.stdout:
            if line.startswith("end "):
                return line.split()[1], output
            output += line
        raise Failure(f"lost the connection: {output}")

    def run(self, *statements: str) -> None:
        for sql in statements:
            self.log.append(f"{self.database}: {sql};")
            state, output = self.attempt(sql)
            if state != "00000":
                raise Failure(output)

    def run_together(self, statements: list[str]) -> None:
        """In one round trip and one transaction."""
        self.run(" \\;\n".join(statements))

    def select(self, sql: str) -> Any:
        state, output = self.attempt(f"SELECT coalesce(json_agg(q), '[]') FROM ({sql}) AS q")
        if state != "00000":
            raise Failure(f"{sql}\n{output}")
        return json.loads(output)

    def report(self, sql: str) -> Any:
        """A select that is part of the history."""
        self.log.append(f"{self.database}: {sql};")
        return self.select(sql)

    def add_server(self, name: str, other: "Session") -> None:
        self.run(
            f"CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw OPTIONS "
            f"(host '{os.environ['PGHOST']}', port '{os.environ['PGPORT']}', dbname '{other.database}')",
            f"CREATE USER MAPPING FOR CURRENT_USER SERVER {name} OPTIONS (user '{os.environ['PGUSER']}')",
        )


def new_database(name: str, log: list[str], *extensions: str) -> Session:
    admin = Session("postgres", log)
    admin.run(f"DROP DATABASE IF EXISTS {name} (FORCE)", f"CREATE DATABASE {name}")
    admin.psql.communicate()
    session = Session(name, log)
    session.run(*(f"CREATE EXTENSION {extension}" for extension in extensions))
    return session


def literal(value: object) -> str:
    return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"
