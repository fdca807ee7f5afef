"""What a sync, a deletion and a pruning must leave behind, worked out over sets of rows.

It shares no code with the extension. Every local row has come through a sync.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

Value = int | str | None
Values = tuple[Value, ...]
# A table's name, and a row's key. A row of a table with no key is named by its values and its number among its twins.
Name = tuple[str, Values]
Rows = dict[Name, Values]


@dataclass
class Table:
    name: str
    columns: list[str]
    key: list[str]  # may be empty
    has_unique: bool  # column "u"

    def pick(self, row: Values, columns: list[str]) -> Values:
        return tuple(row[self.columns.index(column)] for column in columns)

    def named(self, rows: Iterable[Values]) -> Rows:
        if self.key:
            return {(self.name, self.pick(row, self.key)): row for row in rows}
        return {(self.name, (*row, twin)): row for row, count in Counter(rows).items() for twin in range(count)}


@dataclass
class ForeignKey:
    child: Table
    columns: list[str]
    parent: Table
    parent_columns: list[str]
    action: str


class Refusal(Exception):
    """The call must fail with one of these SQLSTATEs, and change nothing."""


@dataclass
class Contract:
    tables: dict[str, Table]
    foreign_keys: list[ForeignKey]
    root: Table
    local: Rows = field(default_factory=dict)
    stored: set[Value] = field(default_factory=set)

    def owning_keys(self) -> list[ForeignKey]:
        return [key for key in self.foreign_keys if key.action != "SET NULL" and key.child is not self.root]

    def roots(self, rows: Rows, ids: Iterable[Value]) -> set[Name]:
        return rows.keys() & {(self.root.name, (each,)) for each in ids}

    @staticmethod
    def values(rows: Rows, table: Table, columns: list[str]) -> dict[Name, Values]:
        picked = {name: table.pick(row, columns) for name, row in rows.items() if name[0] == table.name}
        return {name: values for name, values in picked.items() if None not in values}

    def firm_keys(self) -> list[ForeignKey]:
        """Without those from the root that name only a reviewer, since another key of the table cascades."""
        owned = {self.root.name}
        for _ in self.tables:
            owned |= {key.child.name for key in self.owning_keys() if key.parent.name in owned}
        keys = [key for key in self.owning_keys() if key.parent.name in owned]
        cascading = {key.child.name for key in keys if key.action == "CASCADE" and key.parent is not key.child}
        return [
            key
            for key in keys
            if key.action == "CASCADE" or key.parent is not self.root or key.child.name not in cascading
        ]

    def children(self, of: Rows, among: Rows, keys: list[ForeignKey]) -> set[Name]:
        found = set()
        for key in keys:
            wanted = set(self.values(of, key.parent, key.parent_columns).values())
            found |= {name for name, values in self.values(among, key.child, key.columns).items() if values in wanted}
        return found

    def parents(self, of: Rows, among: Rows) -> set[Name]:
        found = set()
        for key in self.foreign_keys:
            wanted = set(self.values(of, key.child, key.columns).values())
            candidates = self.values(among, key.parent, key.parent_columns)
            found |= {name for name, values in candidates.items() if values in wanted}
        return found

    def with_owned(self, rows: Rows, names: set[Name], keys: list[ForeignKey] | None = None) -> set[Name]:
        more = self.children(only(rows, names), rows, self.owning_keys() if keys is None else keys) - names
        return self.with_owned(rows, names | more, keys) if more else names

    def with_referenced(self, rows: Rows, names: set[Name]) -> set[Name]:
        more = self.parents(only(rows, names), rows) - names
        return self.with_referenced(rows, names | more) if more else names

    def owned_here(self, ids: Iterable[Value], keys: list[ForeignKey] | None = None) -> set[Name]:
        return self.with_owned(self.local, self.roots(self.local, ids), keys)

    def holders(self, rows: Rows, copied: set[Name]) -> set[Name]:
        """The rows that are not copied, and that point at a value which a local row is losing."""
        found = set()
        for key in self.foreign_keys:
            after = self.values(rows, key.parent, key.parent_columns)
            before = self.values(self.local, key.parent, key.parent_columns)
            lost = {value for name, value in before.items() if after.get(name) != value}
            found |= {name for name, value in self.values(rows, key.child, key.columns).items() if value in lost}
        return found - copied

    def has_orphans(self, rows: Rows) -> bool:
        return any(
            set(self.values(rows, key.child, key.columns).values())
            - set(self.values(rows, key.parent, key.parent_columns).values())
            for key in self.foreign_keys
        )

    def blockers(self, rows: Rows, copied: set[Name]) -> set[Name]:
        found = set()
        for table in self.tables.values():
            unique = self.values(rows, table, ["u"]) if table.has_unique else {}
            taken = {value for name, value in unique.items() if name in copied}
            found |= {name for name, value in unique.items() if name not in copied and value in taken}
        return found

    def sync(self, source: Rows, asked: set[Value], on_missing: str) -> None:
        found = {each for each in asked if self.roots(source, [each])}
        if found != asked and on_missing == "error":
            raise Refusal("P0002")
        ids = found if on_missing == "skip" else asked
        owned = self.with_owned(source, self.roots(source, found))
        copied = self.with_referenced(source, owned)
        # Rows that hang here below a row which the instance brings are the instance's too.
        below = self.children(only(source, owned), self.local, self.owning_keys())
        mine = self.with_owned(self.local, self.roots(self.local, ids) | below)
        shared = self.owned_here(self.stored - ids)
        # A row without a key cannot be updated, so it stays just if the source has its equal.
        keyed = {name for name in source if self.tables[name[0]].key}
        mine -= shared & (source.keys() - keyed)
        firm = self.firm_keys()
        firmly_below = self.children(
            only(source, self.with_owned(source, self.roots(source, found), firm)), self.local, firm
        )
        firmly_mine = self.with_owned(self.local, self.roots(self.local, ids) | firmly_below, firm)
        reviewed = self.owned_here(self.stored - ids, firm) - firmly_mine
        mine -= reviewed - source.keys()
        lost = self.local.keys() - source.keys()
        if on_missing != "delete":
            lost -= self.roots(self.local, self.stored)
        skipped = self.owned_here((asked - ids) & self.stored)
        evicted: set[Name] = set()
        displaced: set[Name] = set()
        while True:
            leaving = mine - copied
            result = only(self.local, self.local.keys() - leaving - evicted) | only(source, copied)
            holders, blockers = self.holders(result, copied), self.blockers(result, copied)
            if needed := leaving & (shared | self.parents(result, self.local)) & keyed or holders & keyed:
                copied = self.with_referenced(source, copied | needed)
            elif gone := holders & lost - skipped:
                evicted |= gone
            elif blockers & (keyed | lost):
                copied = self.with_referenced(source, copied | blockers & keyed)
                displaced |= blockers & lost
                evicted |= displaced
            else:
                break
        # A row that must stay does not pass to the row that takes over its parent's unique value.
        if blockers or self.parents(only(result, holders), self.local) & displaced or self.has_orphans(result):
            raise Refusal("23503", "23505")
        self.local = result
        self.stored = (self.stored - ids) | found

    def prune(self, still_there: Iterable[Name] = ()) -> None:
        needed = self.owned_here(self.stored) | self.local.keys() & still_there
        self.local = only(self.local, self.with_referenced(self.local, needed))

    def delete(self, ids: set[Value]) -> None:
        leaving = self.owned_here(ids & self.stored) - self.owned_here(self.stored - ids)
        self.local = only(self.local, self.with_referenced(self.local, self.local.keys() - leaving))
        self.stored -= ids


def only(rows: Rows, names: Iterable[Name]) -> Rows:
    return {name: rows[name] for name in names}
