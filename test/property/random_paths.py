#!/usr/bin/env python3
"""Runs one random history through a sync, a load, a mirror, a job and an environment, and requires the same rows.

    test/cluster.sh run test/property/random_paths.py [FIRST_SEED [COUNT]]

The load must equal the source but for its masks, and the mirror the load. The others must hold the part of it that the
stored instances need, which is worked out here from the server's own joins. lu.compare must foretell what changes.
Every third seed has masked keys, and its ids are given as the source has them.
At the end, copies under new ids must have the shape of their originals.
It replaces the databases lu_paths_* on the throwaway server in PGHOST. A failure prints its seed and the statements
that led to it.
"""

import json
import re
import sys
from collections import Counter
from functools import cached_property
from random import Random
from typing import Any

from session import Failure, Session, literal, new_database
from wild_schema import RAW, Schema, Table

STEPS_PER_SEED = 5
Rows = Counter[tuple[str, str]]  # a table's name, and a row as JSON


class Databases:
    def __init__(self, log: list[str]) -> None:
        self.source, self.environment = (new_database(f"lu_paths_{name}", log, "citext") for name in ("source", "qa"))
        self.sync, self.job, self.load, self.mirror = self.targets = [
            new_database(f"lu_paths_{name}", log, "citext", "postgres_fdw", "lu_population")
            for name in ("sync", "job", "load", "mirror")
        ]
        self.all = [self.source, self.environment, *self.targets]
        collation = "CREATE COLLATION caseless (provider = icu, locale = '@colStrength=secondary', deterministic = off)"
        self.has_icu = {each.attempt(collation)[0] for each in self.all} == {"00000"}
        for target in self.targets:
            target.add_server("source", self.source)
            target.run("SELECT lu.set_masking_key('shared')")
        self.sync.add_server("qa", self.environment)
        for session in self.source, self.load:
            session.run("CREATE TABLE public.any_key (id text PRIMARY KEY)")
        self.load.run("SELECT lu.mask_column('public.any_key', 'id', 'key')")
        self.source.run(
            "SET session_replication_role = replica",
            """CREATE PROCEDURE try_each(statements text[]) LANGUAGE plpgsql AS $$
            DECLARE statement text;
            BEGIN
                FOREACH statement IN ARRAY statements LOOP
                    BEGIN EXECUTE statement; EXCEPTION WHEN unique_violation THEN END;
                END LOOP;
            END $$""",
        )


def as_json(table: Table) -> str:
    """Row `t`. JSON alone would not tell a NULL from the JSON value null."""
    nulls = "".join(
        f" || jsonb_build_object('{name} is null', t.{name} IS NULL)"
        for name, column in table.columns.items()
        if column.type == "jsonb"
    )
    return f"(to_jsonb(t){nulls})"


class Contents:
    """A database's rows, and which of them its links join."""

    def __init__(self, schema: Schema, session: Session) -> None:
        self.schema, self.session = schema, session
        id_of_root = "t.id::text" if len(schema.root.key) == 1 else "ROW(t.id, t.part)::text"
        rows = [
            f"SELECT '{table.name}' AS name, concat(tableoid, ctid) AS place, {as_json(table)}::text AS row, "
            f"{id_of_root if table is schema.root else 'NULL'} AS id FROM {schema.only(table)} t"
            for table in schema.tables
        ]
        found = session.select(" UNION ALL ".join(rows))
        self.rows = {row["place"]: (row["name"], row["row"]) for row in found}
        self.roots = {row["id"]: row["place"] for row in found if row["id"]}

    @cached_property
    def edges(self) -> Any:
        """Read on first use, which must come before the database changes."""
        schema = self.schema
        edges = [
            f"SELECT {number} AS link, {schema.is_owning(link)} AS owns, concat(c.tableoid, c.ctid) AS child, "
            f"concat(p.tableoid, p.ctid) AS parent "
            f"FROM {schema.only(link.child)} c JOIN app.{link.parent.name} p ON {link.condition()}"
            for number, link in enumerate(schema.links)
        ]
        return self.session.select(" UNION ALL ".join(edges)) if edges else []

    def with_raw_ids(self, unit: Session) -> "Contents":
        query = f"SELECT id, lu.unmask_id('unit', id) AS raw FROM unnest({array(list(self.roots))}) AS id"
        self.roots = {row["raw"]: self.roots[row["id"]] for row in unit.select(query)}
        return self

    def everything(self) -> Rows:
        return Counter(self.rows.values())

    def owned_places(self, ids: list[str]) -> set[str]:
        places = {self.roots[each] for each in ids if each in self.roots}
        while more := {edge["child"] for edge in self.edges if edge["owns"] and edge["parent"] in places} - places:
            places |= more
        return places

    def owned_by(self, ids: list[str]) -> Rows:
        return Counter(self.rows[place] for place in self.owned_places(ids))

    def needed_by(self, ids: list[str]) -> Rows:
        places = self.owned_places(ids)
        while more := {edge["parent"] for edge in self.edges if edge["child"] in places} - places:
            places |= more
        return Counter(self.rows[place] for place in places)

    def shape_of(self, id_: str) -> Rows:
        """An entity's rows without their keys, each with the shapes of the owned rows that it points at."""
        owned, tables = self.owned_places([id_]), {table.name: table for table in self.schema.tables}
        values = {place: json.loads(row, parse_float=str) for place, (_, row) in self.rows.items()}
        parents = {(edge["child"], edge["link"]): edge["parent"] for edge in self.edges}

        def shape(place: str, depth: int) -> object:
            table, row = tables[self.rows[place][0]], dict(values[place])
            if place not in owned:
                return [row[name] for name in (["u"] if table.has_unique else table.key)]
            for name in [*table.key, "u"]:
                row.pop(name, None)
            for number, link in enumerate(self.schema.links):
                if parent := parents.get((place, number)):
                    row |= dict.fromkeys(link.columns, depth and shape(parent, depth - 1))
            return row

        return Counter((self.rows[place][0], json.dumps(shape(place, 2), sort_keys=True)) for place in owned)


def require_same(path: str, found: Rows, wanted: Rows) -> None:
    if found != wanted:
        raise Failure(f"{path} lacks {list((wanted - found).elements())}\nand has {list((found - wanted).elements())}")


def differences(table: Table, old: Rows, new: Rows) -> list[int]:
    """How many of the table's rows `old` lacks, has in excess, and has with other values."""

    def identity(row: str) -> object:
        values = json.loads(row)
        return tuple(table.columns[name].compared(values[name]) for name in table.key) or row

    came, went = (
        Counter(identity(row) for name, row in rows.elements() if name == table.name) for rows in (new - old, old - new)
    )
    return [(came - went).total(), (went - came).total(), (came & went).total()]


def array(ids: list[str]) -> str:
    return f"ARRAY[{', '.join(map(literal, ids))}]::text[]"


class History:
    """The steps of one seed."""

    def __init__(self, seed: int, databases: Databases) -> None:
        self.random, self.db = Random(seed), databases
        self.schema = schema = Schema(self.random, databases.has_icu)
        self.masked: set[str] = set()
        self.stored: list[str] = []
        for session in databases.all:
            if session in databases.targets:
                session.run("SELECT lu.drop_job(job) FROM lu.jobs", "SELECT lu.drop_unit(unit) FROM lu.units")
            session.run_together(schema.create(session is databases.source, session is databases.environment))
        databases.source.run_together(schema.change_rows(18 * len(schema.tables), ["insert"]) + schema.misestimate())
        for session in databases.sync, databases.job:
            self.define_unit(session)
        databases.sync.run("SELECT lu.add_environment('unit', 'qa', server => 'qa')")
        self.masked_keys: dict[str, list[str]] = {table.name: [] for table in schema.tables}
        if seed % 3 == 2:
            self.mask_keys()

    def mask_keys(self) -> None:
        """The mask has to find the referencing columns itself, but for links that only a unit knows."""
        is_date = {"date", "timestamp"}.__contains__
        named = [(table, name) for table in self.schema.tables for name, c in table.columns.items() if c.key_type]
        declared = [(link.child, name) for link in self.schema.links if link.declared for name in link.columns]
        for session in self.db.targets:
            for table, name in named + declared * (session in (self.db.load, self.db.mirror)):
                if not is_date(table.columns[name].type):
                    session.run(f"SELECT lu.mask_column('app.{table.name}', '{name}', 'key')")
        for table, name in named + [(link.child, name) for link in self.schema.links for name in link.columns]:
            if not is_date(table.columns[name].type):
                self.masked_keys[table.name].append(name)
        self.db.load.run("SELECT lu.create_unit('any_key', 'public.any_key', source => 'source')")

    def with_masked_keys(self, rows: Rows) -> Rows:
        """What the source's rows must become. A key is masked as its text is, but for a number's fraction."""
        known: dict[str, str] = {}

        def masked(value: object) -> object:
            whole, point, fraction = str(value).partition(".")
            if whole not in known:
                known[whole] = self.db.load.select(f"SELECT lu.mask_id('any_key', {literal(whole)})")[0]["mask_id"]
            return int(known[whole]) if isinstance(value, int) else known[whole] + point + fraction

        result: Rows = Counter()
        for name, row in rows.elements():
            values = json.loads(row)
            values |= {key: masked(values[key]) for key in self.masked_keys[name] if values[key] is not None}
            result[name, json.dumps(values, sort_keys=True)] += 1
        return result

    def contents(self, session: Session) -> Contents:
        return Contents(self.schema, session).with_raw_ids(self.db.sync)

    def define_unit(self, session: Session) -> None:
        session.run("SELECT lu.create_unit('unit', 'app.t0', source => 'source')")
        for number, link in enumerate(link for link in self.schema.links if link.declared):
            ours, theirs = array(link.columns), array(link.parent_columns)
            session.run(
                f"SELECT lu.add_population('unit', 'down{number}', 'app.{link.child.name}', parent => 'app.t0', "
                f"columns => {ours}, parent_columns => {theirs})",
                f"SELECT lu.add_population('unit', 'up{number}', 'app.t0', parent => 'app.{link.child.name}', "
                f"columns => {theirs}, parent_columns => {ours}, owned => false)",
                "SELECT lu.discover('unit')",
            )

    def step(self) -> str:
        random, db = self.random, self.db
        if random.random() < 0.25:
            statement = self.schema.change_columns()
            for session in db.all:
                session.run(statement)
            if added := re.match(r"ALTER TABLE (\S+) ADD (\w+)", statement):
                for session in db.targets:
                    session.run(f"SELECT lu.allow_column('{added[1]}', '{added[2]}')")
        for table in self.schema.tables:
            if "secret" in table.columns and not table.inherits and random.random() < 0.3:
                self.add_mask(table)
        kinds = ["insert", "insert", "update", "update", "update", "delete"]
        db.source.run_together(self.schema.change_rows(random.choice([0, 2, 6, 15]), kinds))
        source = Contents(self.schema, db.source)
        leaving = [each for each in self.stored if random.random() < 0.2]
        kept = [each for each in self.stored if each not in leaving]
        arriving = random.sample(sorted(source.roots), min(len(source.roots), random.choice([1, 1, 2, 4])))

        self.start_batch(leaving, kept + arriving)
        loaded = self.load(source)
        self.mirror(loaded.everything())
        if random.random() < 0.3:
            self.compare_unit(loaded)
        self.sync(leaving, arriving)
        self.wait_for_job(db.job)
        db.job.run("SELECT lu.prune('unit')")

        before, self.stored = self.stored, self.stored_ids(db.sync)
        if self.stored_ids(db.job) != self.stored or not set(arriving) <= set(self.stored):
            raise Failure(f"the syncs stored {self.stored}, and the jobs {self.stored_ids(db.job)}")
        for path, session in ("the sync", db.sync), ("the job", db.job):
            store = self.require_entities(path, session, loaded)
            require_same(f"{path}, after pruning,", store.everything(), store.needed_by(self.stored))
        return self.deliver(loaded, [each for each in before if each not in self.stored])

    def require_entities(self, path: str, session: Session, loaded: Contents) -> Contents:
        """A referenced row that the source has deleted stays while an orphan points at it, so there may be more."""
        there, wanted = self.contents(session), loaded.needed_by(self.stored)
        require_same(path, there.everything() & wanted, wanted)
        require_same(f"{path}, of the owned rows,", there.owned_by(self.stored), loaded.owned_by(self.stored))
        return there

    def add_mask(self, table: Table) -> None:
        if table.name not in self.masked:
            self.masked |= {each.name for each in self.schema.tables if table in (each, each.inherits)}
            method = self.random.choice(["name", "email", "text", "null"])
            for target in self.db.targets:
                target.run(f"SELECT lu.mask_column('app.{table.name}', 'secret', '{method}')")

    def without_masked(self, rows: Rows) -> Rows:
        result: Rows = Counter()
        for name, row in rows.elements():
            values = json.loads(row, parse_float=str)
            if name in self.masked:
                values["secret"] = values["g"] = None
            result[name, json.dumps(values, sort_keys=True)] += 1
        return result

    def load(self, source: Contents) -> Contents:
        session, random = self.db.load, self.random
        for mode in ["replace"] + ["merge"] * (random.random() < 0.3):
            arguments = f"'source', schema => 'app', when_not_empty => '{mode}'"
            if random.random() < 0.15:
                session.run(f"SELECT lu.start_load({arguments}, workers => 0)")
                self.wait_for_job(session)
            else:
                session.run(f"SELECT lu.load({arguments}, workers => {random.choice([0, 0, 2])})")
        loaded = self.contents(session)
        wanted = self.with_masked_keys(self.without_masked(source.everything()))
        require_same("the load", self.without_masked(loaded.everything()), wanted)
        if raw := [row for name, row in loaded.everything() if name in self.masked and RAW in row]:
            raise Failure(f"the load wrote raw values: {raw}")
        return loaded

    def mirror(self, wanted: Rows) -> None:
        session, tables = self.db.mirror, self.schema.tables
        old = Contents(self.schema, session).everything()
        expected = {f"app.{table.name}": differences(table, old, wanted) for table in tables}
        arguments = f"'source', schema => 'app', workers => {self.random.choice([0, 0, 0, 2])}"
        compared = session.report(f"SELECT * FROM lu.compare({arguments})")
        mirrored = session.report(f"SELECT * FROM lu.load({arguments}, when_not_empty => 'mirror')")
        require_same("the mirror", Contents(self.schema, session).everything(), wanted)
        for result, columns in (
            (compared, ["missing", "extra", "different"]),
            (mirrored, ["inserted", "deleted", "updated"]),
        ):
            if {row["target"]: [row[name] for name in columns] for row in result} != expected:
                raise Failure(f"expected {columns} to be {expected}, got {result}")
        for row in compared:
            sizes = [sum(f"app.{name}" == row["target"] for name, _ in rows.elements()) for rows in (wanted, old)]
            if [row["source_rows"], row["local_rows"]] != sizes or row["equal"] == any(expected[row["target"]]):
                raise Failure(f"the source and the mirror had {sizes} rows, but the comparison says {row}")

    def compare_unit(self, loaded: Contents) -> None:
        store, ids = self.contents(self.db.sync), self.stored
        is_current = loaded.needed_by(ids) <= store.everything() and store.owned_by(ids) == loaded.owned_by(ids)
        result = self.db.sync.report("SELECT * FROM lu.compare('source', unit => 'unit')")
        if all(row["equal"] for row in result) != is_current:
            raise Failure(f"the store is {'current' if is_current else 'stale'}, but the comparison says {result}")

    def sync(self, leaving: list[str], arriving: list[str]) -> None:
        self.db.sync.run(
            f"SET lu.max_parallel_sync_same_order = {self.random.choice([1, 1, 4])}",
            f"SELECT lu.delete_instance('unit', {array(leaving)})",
            "SELECT lu.refresh('unit', on_missing => 'delete')",
            f"SELECT lu.sync('unit', {array(arriving)})",
            "SELECT lu.prune('unit')",
        )

    def start_batch(self, leaving: list[str], ids: list[str]) -> None:
        self.db.job.run(
            f"SELECT lu.delete_instance('unit', {array(leaving)})",
            f"SELECT lu.start_batch('unit', {array(ids)}, on_missing => 'delete', workers => 1)",
        )

    @staticmethod
    def wait_for_job(session: Session) -> None:
        (job,) = session.select("SELECT * FROM lu.wait_for_job((SELECT max(job) FROM lu.jobs))")
        if job["state"] != "done":
            items = session.select(f"SELECT * FROM lu.job_items WHERE job = {job['job']} AND state = 'failed'")
            raise Failure(f"{job}\n{items}")

    def stored_ids(self, session: Session) -> list[str]:
        """As the source spells them today, since a key may have several spellings."""
        root = self.schema.root
        ids = array([row["id"] for row in session.select("SELECT lu.unmask_id(unit, id) AS id FROM lu.instances")])
        if len(root.key) == 1:
            query = f"SELECT t.id::text AS id FROM app.t0 t JOIN unnest({ids}) i ON t.id = i::{root.columns['id'].type}"
        else:
            query = (
                f"SELECT ROW(t.id, t.part)::text AS id FROM app.t0 t JOIN unnest({ids}) i "
                "ON (t.id, t.part) = ((i::app.id).id, (i::app.id).part)"
            )
        return sorted(row["id"] for row in self.db.source.select(query))

    def deliver(self, loaded: Contents, gone: list[str]) -> str:
        """Entities that reference each other can keep each other from changing. An empty environment takes all."""
        outcome = "replaced"
        if self.replace_entities(gone) and self.replace_entities(gone):
            outcome = "rejected, then loaded anew"
            self.db.environment.run(f"TRUNCATE {', '.join(f'app.{table.name}' for table in self.schema.tables)}")
            if rejections := self.replace_entities(gone):
                raise Failure(f"an empty environment rejected {rejections}")
        self.require_entities("the environment", self.db.environment, loaded)
        return outcome

    def copy(self) -> None:
        """Beside the originals, or into an empty environment that matches its lookups by their unique columns."""
        db, schema = self.db, self.schema
        if self.random.random() < 0.5:
            db.environment.run(f"TRUNCATE {', '.join(f'app.{table.name}' for table in schema.tables)}")
            db.sync.run(*(f"SELECT lu.match_by('app.{each.name}', 'u')" for each in schema.tables if each.has_unique))
        store, before = self.contents(db.sync), Contents(schema, db.environment).everything()

        def run(arguments: str) -> list[str]:
            result = db.sync.report(f"SELECT * FROM lu.run_task('unit', {arguments})")
            if rejected := [row for row in result if row["reason"] and (row["new_id"] or "'load'" in arguments)]:
                raise Failure(f"{arguments} rejected {rejected}")
            return [row["new_id"].rstrip() for row in result if row["new_id"]]  # char(n) is padded

        load = f"'load', {array(self.stored)}, 'qa', 'never', copies => 2"
        new_ids = run(load)
        there = Contents(schema, db.environment)
        require_same("the environment, beside the copies,", there.everything() & before, before)
        for original, new_id in zip(sorted(self.stored * 2), new_ids, strict=True):
            require_same(f"copy {new_id} of {original}", there.shape_of(new_id), store.shape_of(original))
        copied = there.owned_by(new_ids)
        if (again := run(load)) != new_ids:
            raise Failure(f"the copies had ids {new_ids}, and now have {again}")
        require_same("the second load", Contents(schema, db.environment).everything(), there.everything())
        run(f"'delete', {array(self.stored)}, 'qa'")
        require_same("the deletion", Contents(schema, db.environment).everything() & copied, Counter())

    def replace_entities(self, gone: list[str]) -> list[str]:
        """Returns the reasons of the rejections."""
        reasons = []
        for arguments in f"'delete', {array(gone)}, 'qa'", f"'load', {array(self.stored)}, 'qa', 'never'":
            task = f"SELECT reason FROM lu.run_task('unit', {arguments}) WHERE status <> 'done'"
            reasons += [row["reason"] for row in self.db.sync.report(task)]
        return reasons


def main(first_seed: int = 0, count: int = 12) -> None:
    log: list[str] = []
    databases = Databases(log)
    outcomes: Counter[str] = Counter()
    for seed in range(first_seed, first_seed + count):
        log.clear()
        try:
            history = History(seed, databases)
            outcomes.update(history.step() for _ in range(STEPS_PER_SEED))
            history.copy()
        except Failure as failure:
            sys.exit("\n".join([*log, f"seed {seed}: {failure}"]))
    print("steps by what the environment did:", dict(outcomes))
    if outcomes["replaced"] * 2 < outcomes.total():
        sys.exit("the environment rejects most steps")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:3]))
