#!/usr/bin/env python3
"""Compares syncs of random schemas, data and source changes with the model in contract.py.

    test/cluster.sh run test/property/random_sync.py [FIRST_SEED [COUNT]]

It replaces the databases lu_property_source and lu_property_target on the throwaway server in PGHOST.
A failure prints its seed and the statements that led to it.
"""

import sys
from collections import Counter
from random import Random

from contract import Contract, ForeignKey, Refusal, Rows, Table, Value, Values
from session import Failure, Session, literal, new_database

SOURCE, TARGET = "lu_property_source", "lu_property_target"
CALLS_PER_SEED = 14
IDS = 7  # keys are drawn from this few values, so that rows meet, move and come back
LARGE_BATCH = 60


class World:
    """A random schema, and the source's rows."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.types: dict[tuple[str, str], str] = {}
        self.tables = [self.new_table(number) for number in range(random.randint(3, 7))]
        self.keys: list[ForeignKey] = []
        for number, table in enumerate(self.tables):
            if number > 0 and random.random() < 0.8:
                self.add_key(table, self.tables[:number])
            for _ in range(random.choice([0, 0, 1, 1, 2])):
                self.add_key(table, self.tables)
        self.rows: dict[str, list[Values]] = {table.name: [] for table in self.tables}
        for _ in range(3):
            self.change(8 * len(self.tables), ["insert", "insert", "update"])

    def new_table(self, number: int) -> Table:
        key = ["id"] if number == 0 else self.random.choice([["id"], ["id"], ["id"], ["id", "part"], []])
        has_unique = bool(key) and self.random.random() < 0.35
        table = Table(f"t{number}", [*key, "v", *["u"] * has_unique], key, has_unique)
        for column in table.columns:
            self.types[table.name, column] = self.random.choice(["integer", "bigint", "text"])
        return table

    def add_key(self, child: Table, candidates: list[Table]) -> None:
        parent = self.random.choice([table for table in candidates if table.key])
        parent_columns = ["u"] if parent.has_unique and self.random.random() < 0.2 else parent.key
        columns = [f"f{len(self.keys)}_{column}" for column in parent_columns]
        child.columns += columns
        for column, parent_column in zip(columns, parent_columns, strict=True):
            self.types[child.name, column] = self.types[parent.name, parent_column]
        action = self.random.choice(["NO ACTION", "NO ACTION", "CASCADE", "RESTRICT", "SET NULL"])
        self.keys.append(ForeignKey(child, columns, parent, parent_columns, action))

    def schema(self) -> list[str]:
        """Each side gets its own column order, partitions and indexes."""
        statements = ["DROP SCHEMA IF EXISTS app CASCADE", "CREATE SCHEMA app"]
        for table in self.tables:
            columns = self.random.sample(table.columns, len(table.columns))
            parts = [f"{column} {self.types[table.name, column]}" for column in columns]
            parts += [f"PRIMARY KEY ({', '.join(table.key)})"] * bool(table.key) + ["UNIQUE (u)"] * table.has_unique
            create = f"CREATE TABLE app.{table.name} ({', '.join(parts)})"
            if table.has_unique or self.random.random() < 0.8:
                statements.append(create)
                continue
            statements.append(f"{create} PARTITION BY HASH ({(table.key or table.columns)[0]})")
            statements += [
                f"CREATE TABLE app.{table.name}_{part} PARTITION OF app.{table.name} "
                f"FOR VALUES WITH (MODULUS 2, REMAINDER {part})"
                for part in range(2)
            ]
        return statements + [
            f"CREATE INDEX ON app.{key.child.name} ({', '.join(key.columns)})"
            for key in self.keys
            if self.random.random() < 0.5
        ]

    def constraints(self) -> list[str]:
        return [
            f"ALTER TABLE app.{key.child.name} ADD FOREIGN KEY ({', '.join(key.columns)}) REFERENCES "
            f"app.{key.parent.name} ({', '.join(key.parent_columns)}) ON DELETE {key.action}"
            for key in self.keys
        ]

    def value(self, table: Table, column: str, number: int) -> Value:
        return f"{number} '\"\\,{{" if self.types[table.name, column] == "text" else number - 2

    def new_row(self, table: Table, old: Values | None) -> Values:
        row = dict(zip(table.columns, old or [None] * len(table.columns), strict=True))
        for column, count in ("id", IDS), ("part", 2), ("u", IDS + 2), ("v", 2):
            if column in row and (old is None or (column not in table.key and self.random.random() < 0.5)):
                row[column] = self.value(table, column, self.random.randrange(count))
        for key in self.keys:
            if key.child is table and (old is None or self.random.random() < 0.5):
                parents = [key.parent.pick(each, key.parent_columns) for each in self.rows[key.parent.name]]
                row.update(zip(key.columns, self.random.choice([*parents, [None] * len(key.columns)]), strict=True))
        return tuple(row.values())

    def change(self, count: int, kinds: list[str]) -> None:
        for _ in range(count):
            table, kind = self.random.choice(self.tables), self.random.choice(kinds)
            rows = self.rows[table.name]
            old = rows.pop(self.random.randrange(len(rows))) if rows and kind != "insert" else None
            new = [] if kind == "delete" else [self.new_row(table, old)]
            if not table.key:
                rows += new * self.random.choice([1, 1, 2, 3])
            elif new and not any(
                table.pick(new[0], columns) == table.pick(row, columns)
                for row in rows
                for columns in [table.key] + [["u"]] * table.has_unique
            ):
                rows += new
            elif new and old:
                rows.append(old)
        for key in self.keys:
            self.clear_orphans(key)

    def clear_orphans(self, key: ForeignKey) -> None:
        present = {key.parent.pick(row, key.parent_columns) for row in self.rows[key.parent.name]}
        rows = self.rows[key.child.name]
        for number, row in enumerate(rows):
            if key.child.pick(row, key.columns) not in present:
                rows[number] = tuple(
                    None if column in key.columns else value
                    for column, value in zip(key.child.columns, row, strict=True)
                )

    def reload(self) -> str:
        statements = [f"DELETE FROM app.{table.name}" for table in self.tables]
        for table in self.tables:
            if rows := ", ".join(f"({', '.join(map(literal, row))})" for row in self.rows[table.name]):
                statements.append(f"INSERT INTO app.{table.name} ({', '.join(table.columns)}) VALUES {rows}")
        return " \\; ".join(statements)

    def named_rows(self) -> Rows:
        return {name: row for table in self.tables for name, row in table.named(self.rows[table.name]).items()}


class Trial:
    """The calls of one seed."""

    def __init__(self, seed: int, source: Session, target: Session) -> None:
        self.random, self.source, self.target = Random(seed), source, target
        self.world = world = World(self.random)
        self.model = Contract({table.name: table for table in world.tables}, world.keys, world.tables[0])
        self.versions: set[tuple[str, str]] = set()
        source.run(*world.schema())
        target.run(
            "SELECT lu.drop_unit(unit) FROM lu.units",
            *world.schema(),
            *world.constraints(),
            "SELECT lu.create_unit('unit', 'app.t0', source => 'source')",
        )

    def step(self) -> str:
        random, model = self.random, self.model
        self.world.change(random.choice([0, 2, 6, 15]), ["insert", "insert", "update", "update", "update", "delete"])
        self.source.run(self.world.reload())
        self.target.run(f"SET lu.max_parallel_sync_same_order = {random.choice([1, 1, 4])}")
        numbers = random.sample(range(IDS), random.choice([1, 1, 1, 2, 4]))
        on_missing = random.choice(["error", "skip", "skip", "delete", "delete", "delete"])
        adopt = random.random() < 0.3
        if on_missing != "error" and random.random() < 0.3:
            numbers += range(IDS, IDS + LARGE_BATCH)
        ids = [self.world.value(model.root, "id", number) for number in numbers]
        array, options = f"ARRAY[{', '.join(map(literal, ids))}]", f"on_missing => '{on_missing}', adopt => {adopt}"
        before, kind = model.local, random.choice(["sync"] * 7 + ["refresh", "delete", "prune"])
        source = self.world.named_rows()
        expected: tuple[str, ...] = ("00000",)
        try:
            if kind == "delete":
                call = f"lu.delete_instance('unit', {array})"
                model.delete(set(ids))
            elif kind == "prune":
                call = "lu.prune('unit')"
                model.prune()
            elif kind == "sync":
                call = f"lu.sync('unit', {array}, {options})"
                model.sync(source, set(ids), on_missing)
            else:
                call = f"lu.refresh('unit', {options})"
                model.sync(source, model.stored, on_missing)
                model.prune(source)
        except Refusal as refusal:
            expected = refusal.args
        self.target.log.append(f"{TARGET}: SELECT * FROM {call};")
        state, output = self.target.attempt(f"SELECT target, inserted, updated, deleted FROM {call}")
        if state not in expected:
            raise Failure(f"expected SQLSTATE {' or '.join(expected)}, got {state}\n{output}")
        self.check_rows(before)
        if state == "00000":
            self.check_counts(before, output)
        return state

    def check_rows(self, before: Rows) -> None:
        rows = self.target.select(
            " UNION ALL ".join(
                f"SELECT '{table.name}' AS name, json_build_array({', '.join(table.columns)}) AS row, "
                f"concat(tableoid, ctid, xmin) AS version FROM app.{table.name}"
                for table in self.world.tables
            )
        )
        found = Counter((row["name"], tuple(row["row"])) for row in rows)
        wanted = Counter((name[0], row) for name, row in self.model.local.items())
        if found != wanted:
            raise Failure(f"missing: {list((wanted - found).elements())}\nextra: {list((found - wanted).elements())}")
        stored = {row["id"] for row in self.target.select("SELECT id FROM lu.instances")}
        if stored != set(map(str, self.model.stored)):
            raise Failure(f"the stored instances are {stored}, expected {self.model.stored}")
        versions = {(row["name"], row["version"]) for row in rows}
        if len(versions & self.versions) != len(before.items() & self.model.local.items()):
            raise Failure("an unchanged row was written")
        self.versions = versions

    def check_counts(self, before: Rows, output: str) -> None:
        after = self.model.local
        changed = {name for name in after.keys() & before.keys() if after[name] != before[name]}
        for line in output.splitlines():
            table, *counts = line.removeprefix("app.").split("|")
            expected = [
                sum(name[0] == table for name in names)
                for names in (after.keys() - before.keys(), changed, before.keys() - after.keys())
            ]
            if list(map(int, counts)) != expected:
                raise Failure(f"{table} reports {counts} rows inserted, updated and deleted, expected {expected}")


def main(first_seed: int = 0, count: int = 30) -> None:
    log: list[str] = []
    source, target = new_database(SOURCE, log), new_database(TARGET, log, "postgres_fdw", "lu_population")
    target.add_server("source", source)
    outcomes: Counter[str] = Counter()
    for seed in range(first_seed, first_seed + count):
        log.clear()
        try:
            trial = Trial(seed, source, target)
            outcomes.update(trial.step() for _ in range(CALLS_PER_SEED))
        except Failure as failure:
            sys.exit("\n".join([*log, f"seed {seed}: {failure}"]))
    print("calls by SQLSTATE:", dict(outcomes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:3]))
