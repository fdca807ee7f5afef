"""Random schemas with the features that break copying tools, and random changes to their rows and columns, as SQL."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

from session import literal

IDS = 7  # keys are drawn from this few values, so that rows meet, move and come back
RAW = "Raw Secret"  # every value of a column that may get a mask begins with this

TYPES = [
    "CREATE TYPE app.mood AS ENUM ('sad', 'glad')",
    "CREATE TYPE app.pair AS (a integer, b text)",
    "CREATE DOMAIN app.small AS integer CHECK (VALUE < 9)",
]
PAYLOADS = {
    "numeric": ["1.0", "1.00", "NaN"],
    "double precision": ["0.1", "1e-300", "Infinity"],
    "text": ["", 'it\'s \\ "é", {', "long " * 600],
    "text[]": ["{}", '{a,NULL,"b c"}'],
    "jsonb": ['{"a": 1.10}', "null"],
    "bytea": ["\\x", "\\x00ff"],
    "timestamptz": ["2024-03-31 01:30:00.000001+00", "infinity"],
    "app.mood": ["sad", "glad"],
    "app.pair": ["(1,)", '(,"")'],
    "app.small": ["1", "2"],
}


@dataclass(frozen=True)
class KeyType:
    """The type of a referenced column, those that may point at it, and ways to write one value."""

    name: str
    referencing: tuple[str, ...]
    spellings: tuple[str, ...]
    needs_icu: bool = False


KEY_TYPES = [
    KeyType("integer", ("smallint", "integer", "bigint"), ("{}",)),
    KeyType("bigint", ("integer", "bigint"), ("-{}",)),
    KeyType("numeric", ("numeric",), ("{}", "{}.0")),
    KeyType("text", ("text", "varchar(20)", "citext"), ("k'{}", "k'{}", "k'{}", "K'{}")),
    KeyType("char(4)", ("char(6)", "varchar(20)"), ("k{}", "k{} ")),
    KeyType("citext", ("citext",), ("k{}", "K{}")),
    KeyType("text COLLATE caseless", ("text COLLATE caseless",), ("k{}", "K{}"), needs_icu=True),
    KeyType("date", ("date", "timestamp"), ("2024-01-1{}",)),
    KeyType("uuid", ("uuid",), ("00000000-0000-4000-8000-00000000000{}",)),
]


@dataclass
class Column:
    type: str
    values: list[str | None]
    key_type: KeyType | None = None

    def compared(self, value: object) -> object:
        """The same for all spellings of a key, as JSON has them."""
        return str(value).lower() if self.type in ("citext", "text COLLATE caseless") else value


@dataclass
class Table:
    name: str
    key: list[str]  # may be empty
    columns: dict[str, Column] = field(default_factory=dict)
    generated: dict[str, str] = field(default_factory=dict)  # by name, the column that it is computed from
    has_unique: bool = False  # column "u"
    has_old_check: bool = False  # which rows break
    inherits: "Table | None" = None
    may_be_partitioned: bool = True


@dataclass
class Link:
    """A foreign key, or with `declared` a link that only the unit knows."""

    child: Table
    columns: list[str]
    parent: Table
    parent_columns: list[str]
    action: str = "NO ACTION"
    timing: str = ""
    is_valid: bool = True
    declared: bool = False

    def condition(self) -> str:
        """Compares child `c` with parent `p` as the referenced column does."""
        return " AND ".join(
            f"p.{theirs} = c.{ours}::{self.parent.columns[theirs].type}"
            for ours, theirs in zip(self.columns, self.parent_columns, strict=True)
        )


class Schema:
    def __init__(self, random: Random, has_icu: bool) -> None:
        self.random, self.names = random, 0
        self.key_types = [each for each in KEY_TYPES if has_icu or not each.needs_icu]
        self.tables = [self.new_table(number) for number in range(random.randint(3, 6))]
        self.root = self.tables[0]
        self.links: list[Link] = []
        for number, table in enumerate(self.tables):
            if number > 0 and random.random() < 0.8:
                self.add_link(table, self.tables[:number])
            for _ in range(random.choice([0, 0, 1, 1, 2])):
                self.add_link(table, self.tables)
        for table in self.tables[1:]:
            if random.random() < 0.3 and all(link.parent is not table for link in self.links):
                self.add_heir(table)

    def new_name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def key_column(self, count: int) -> Column:
        key_type = self.random.choice(self.key_types + self.key_types[:1] * 4)
        return Column(key_type.name, [each.format(n) for each in key_type.spellings for n in range(count)], key_type)

    def payload_column(self) -> Column:
        name = self.random.choice(list(PAYLOADS))
        return Column(name, [*PAYLOADS[name], None])

    def new_table(self, number: int) -> Table:
        random = self.random
        keys = [["id"]] * 4 + [["id", "part"]] + [[]] * (number > 0)
        table = Table(f"t{number}", random.choice(keys))
        table.columns = {name: self.key_column(IDS if name == "id" else 2) for name in table.key}
        table.columns |= {"n": Column("integer", ["0", "1", "2"]), self.new_name("v"): self.payload_column()}
        if table.key and random.random() < 0.3:
            table.has_unique, table.may_be_partitioned = True, False
            table.columns["u"] = self.key_column(IDS + 2)
        if random.random() < 0.4:
            table.columns["secret"] = Column("text", [f"{RAW} 123456", f"{RAW} ٤٥٦٧٨٩", None])
        if random.random() < 0.25:
            table.generated["g"] = "secret" if "secret" in table.columns else "n"
        table.has_old_check = random.random() < 0.1
        return table

    def add_link(self, child: Table, candidates: list[Table]) -> None:
        random = self.random
        parent = random.choice([table for table in candidates if table.key])
        parent_columns = ["u"] if parent.has_unique and random.random() < 0.2 else parent.key
        link = Link(child, [self.new_name("f") for _ in parent_columns], parent, parent_columns)
        for ours, theirs in zip(link.columns, parent_columns, strict=True):
            referenced = parent.columns[theirs]
            assert referenced.key_type
            child.columns[ours] = Column(random.choice(referenced.key_type.referencing), [*referenced.values, None])
        if parent is self.root and child is not self.root and random.random() < 0.2:
            link.declared = True
            for ours, theirs in zip(link.columns, parent_columns, strict=True):
                child.columns[ours].type = parent.columns[theirs].type
        else:
            link.action = random.choice(["NO ACTION", "NO ACTION", "CASCADE", "RESTRICT", "SET NULL"])
            link.timing = random.choice(["", "", "", "DEFERRABLE", "DEFERRABLE INITIALLY DEFERRED"])
        link.is_valid = random.random() > 0.12
        child.may_be_partitioned &= link.is_valid
        self.links.append(link)

    def add_heir(self, table: Table) -> None:
        """The heir has no foreign keys of its own: discovery must lift its parent's."""
        if any(link.child is table and link.declared for link in self.links):
            return
        table.may_be_partitioned = False
        heir = Table(f"{table.name}_heir", table.key, table.columns, table.generated)
        heir.inherits, heir.may_be_partitioned = table, False
        self.tables.append(heir)
        self.links += [
            Link(heir, link.columns, link.parent, link.parent_columns, link.action, is_valid=link.is_valid)
            for link in self.links
            if link.child is table
        ]

    def is_owning(self, link: Link) -> bool:
        return link.action != "SET NULL" and link.child is not self.root

    def only(self, table: Table) -> str:
        """The table's own rows, which include those of its partitions."""
        return f"{'ONLY ' * any(each.inherits is table for each in self.tables)}app.{table.name}"

    def create(self, is_source: bool = False, is_environment: bool = False) -> list[str]:
        """Each database gets its own column order, partitions and indexes."""
        statements = ["DROP SCHEMA IF EXISTS app CASCADE", "CREATE SCHEMA app", *TYPES]
        if is_source:
            fields = ", ".join(f"{name} {self.root.columns[name].type}" for name in self.root.key)
            statements.append(f"CREATE TYPE app.id AS ({fields})")
        # A deferrable key is checked by a trigger, which the source suppresses and an environment would have to fire.
        may_defer = not is_source and not (is_environment and any(not link.is_valid for link in self.links))
        for table in self.tables:
            statements += self.create_table(table, may_defer)
        for link in self.links:
            columns = ", ".join(link.columns)
            if self.random.random() < 0.5:
                statements.append(f"CREATE INDEX ON app.{link.child.name} ({columns})")
            if not link.declared and not link.child.inherits:
                statements.append(
                    f"ALTER TABLE app.{link.child.name} ADD FOREIGN KEY ({columns}) "
                    f"REFERENCES app.{link.parent.name} ({', '.join(link.parent_columns)}) "
                    f"ON DELETE {link.action} {link.timing} {'' if link.is_valid else 'NOT VALID'}"
                )
        return statements + ([] if is_environment else self.old_checks("ADD", "CHECK (n <> 2) NOT VALID"))

    def create_table(self, table: Table, may_defer: bool) -> Iterator[str]:
        random = self.random
        key = [f"PRIMARY KEY ({', '.join(table.key)})"] * bool(table.key)
        if table.inherits:
            yield f"CREATE TABLE app.{table.name} ({', '.join(key)}) INHERITS (app.{table.inherits.name})"
            return
        parts = [f"{name} {column.type}" for name, column in table.columns.items()]
        parts += [f"{name} text GENERATED ALWAYS AS ({of}::text || '!') STORED" for name, of in table.generated.items()]
        random.shuffle(parts)
        if table.has_unique:
            is_referenced = any(link.parent is table and link.parent_columns == ["u"] for link in self.links)
            parts.append("UNIQUE (u)" + " DEFERRABLE" * (may_defer and not is_referenced and random.random() < 0.3))
        create = f"CREATE TABLE app.{table.name} ({', '.join(parts + key)})"
        if not table.may_be_partitioned or random.random() < 0.7:
            yield create
            return
        yield f"{create} PARTITION BY HASH ({(table.key or ['n'])[0]})"
        for part in range(2):
            yield (
                f"CREATE TABLE app.{table.name}_{part} PARTITION OF app.{table.name} "
                f"FOR VALUES WITH (MODULUS 2, REMAINDER {part})"
            )

    def misestimate(self) -> list[str]:
        """Stale statistics lead a few rows down the paths for large tables: parallel writers, slices and hashes."""
        sizes = self.random.choice([[0], [0, 5000], [0, 5000, 5000, 300000]])
        return [
            f"UPDATE pg_class SET relpages = 1, reltuples = {size} WHERE relnamespace = 'app'::regnamespace "
            f"AND relkind = 'r' AND relname ~ '^{table.name}(_[01])?$'"
            for table in self.tables
            if (size := self.random.choice(sizes))
        ]

    def old_checks(self, verb: str, definition: str = "") -> list[str]:
        return [
            f"ALTER TABLE app.{table.name} {verb} CONSTRAINT old {definition}"
            for table in self.tables
            if table.has_old_check
        ]

    def change_rows(self, count: int, kinds: list[str]) -> list[str]:
        """For a source that suppresses its keys' triggers. Only links that are not valid keep their orphans."""
        changes = [self.change_row(self.random.choice(self.tables), self.random.choice(kinds)) for _ in range(count)]
        return [
            *self.old_checks("DROP"),
            f"CALL try_each(ARRAY[{', '.join(map(literal, changes))}]::text[])",
            *(
                f"UPDATE {self.only(link.child)} c SET {', '.join(f'{name} = NULL' for name in link.columns)} "
                f"WHERE NOT EXISTS (SELECT FROM app.{link.parent.name} p WHERE {link.condition()})"
                for link in self.links
                if link.is_valid
            ),
            *self.old_checks("ADD", "CHECK (n <> 2) NOT VALID"),
        ]

    def change_row(self, table: Table, kind: str) -> str:
        random = self.random
        values = {name: literal(random.choice(column.values)) for name, column in table.columns.items()}
        if kind == "insert":
            rows = [f"({', '.join(values.values())})"] * (1 if table.key else random.choice([1, 1, 2]))
            return f"INSERT INTO app.{table.name} ({', '.join(values)}) VALUES {', '.join(rows)}"
        some_row = f"SELECT tableoid, ctid FROM {self.only(table)} t ORDER BY md5(t::text || {random.random()}) LIMIT 1"
        if kind == "delete":
            return f"DELETE FROM app.{table.name} WHERE (tableoid, ctid) = ({some_row})"
        settings = ", ".join(f"{name} = {values[name]}" for name in random.sample(list(values), min(len(values), 2)))
        return f"UPDATE app.{table.name} SET {settings} WHERE (tableoid, ctid) = ({some_row})"

    def change_columns(self) -> str:
        """DDL for every database alike."""
        table = self.random.choice([table for table in self.tables if not table.inherits])
        payloads = [name for name in table.columns if name.startswith("v")]
        verb, new = self.random.choice(["ADD", "DROP", "RENAME"] if payloads else ["ADD"]), self.new_name("v")
        if verb == "ADD":
            table.columns[new] = self.payload_column()
            return f"ALTER TABLE app.{table.name} ADD {new} {table.columns[new].type}"
        old = self.random.choice(payloads)
        column = table.columns.pop(old)
        if verb == "DROP":
            return f"ALTER TABLE app.{table.name} DROP {old}"
        table.columns[new] = column
        return f"ALTER TABLE app.{table.name} RENAME {old} TO {new}"
