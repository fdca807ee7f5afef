// What one database has, in the words of PostgreSQL's own deparsers.
//
// All names and SQL are qualified and quoted as this server would, whatever the other's version, unless they are
// called raw. A TableDef has what reading and writing rows needs, and none of this text.
#pragma once

#include "clone/archive.hpp"

namespace lu::migrate {

using clone::Object;

struct ColumnDefinition {
  std::string raw_name;
  std::string name;
  std::string type;
  std::string collation;  // as " COLLATE name", unless it is the type's
  Oid element_type = 0;   // the type itself, unless it is an array
  bool is_array = false;
  int typmod = -1;
  bool is_domain = false;
  bool domain_needs_value = false;  // the domain is NOT NULL, and has no default
  bool not_null = false;
  bool must_stay_not_null = false;  // for a primary key, a replica identity or an identity
  std::string expression;           // the default, or what it is generated from
  std::string generated;            // STORED or VIRTUAL
  std::string identity;             // ALWAYS or BY DEFAULT
  bool is_inherited = false;
  bool is_declared = false;  // by the table itself, even if it is inherited too
  std::string sequence;      // that it owns
  Oid sequence_type = 0;
  std::string sequence_options;
  std::vector<Object> uses;
};

// A constraint or an index.
struct Part {
  static constexpr char check = 'c';
  static constexpr char primary_key = 'p';
  static constexpr char foreign_key = 'f';
  static constexpr char plain_index = 'i';  // the other kinds are those of pg_constraint.contype too

  Object object;
  char kind = 0;
  std::string name;
  std::string definition;  // what follows the constraint's name, or the index's table
  bool is_valid = true;
  bool is_inherited = false;
  std::string parent;  // that a foreign key references
  std::string index;   // its own, or the one that a foreign key relies on
  bool is_unique = false;
  bool is_exclusion = false;
  bool nulls_are_equal = false;
  Names keys;  // of a unique index, with their collations
  std::string predicate;
  Names expressions;  // each as it stands in the definition
  std::vector<Object> uses;
};

struct Table {
  [[nodiscard]] const ColumnDefinition* find(std::string_view column) const;
  [[nodiscard]] std::string label_of(const Part& part) const {
    return part.kind == Part::plain_index ? part.index : cat(name, ".", part.name);
  }

  Oid oid = 0;
  std::string raw_schema;
  std::string raw_name;
  std::string name;
  Names parents;              // sorted
  std::string bound;          // of a partition
  std::string condition;      // that its rows meet
  std::string partition_key;  // of a partitioned table
  bool has_children = false;
  bool is_typed = false;
  bool is_readable = false;
  bool is_in_extension = false;
  std::vector<ColumnDefinition> columns;
  std::vector<Part> parts;
  Names line;  // itself, and then its ancestors
};

struct EnumType {
  Oid oid = 0;
  std::string raw_schema;
  Names labels;  // raw, and in order
  std::vector<Oid> label_oids;
};

// Anything that a table can need.
struct NamedObject {
  std::string kind;
  std::string name;  // with a routine's argument types
  Object owner;      // which it is made with: an extension, an array's element type, a row type's table
  bool is_definer = false;
};

struct Definitions {
  [[nodiscard]] const Table* find(const std::string& table) const;
  [[nodiscard]] bool has_relation(const std::string& name) const { return names.contains({RelationRelationId, name}); }

  Names raw_schemas;
  std::map<std::string, Table> tables;
  std::map<std::string, EnumType> enums;
  std::map<Object, NamedObject> objects;
  std::set<std::pair<Oid, std::string>> names;  // of those, with their catalogs
  std::vector<ForeignKey> foreign_keys;         // of a blueprint, whose tables no server can describe
};

Definitions read_local_definitions();
Definitions read_source_definitions(const source::Source& source);

// While it lives, this session reads and writes SQL as the definitions have it.
class DefinitionSettings {
 public:
  DefinitionSettings();

 private:
  pg::LocalSettings settings_;
};

// The names in deparsed SQL that can only be those of columns.
std::set<std::string> columns_named_in(const Names& texts);

}  // namespace lu::migrate
