// Reads the definitions of a MySQL or MariaDB source, for plan/mysql_blueprint to translate.
#pragma once

#include "clone/survey.hpp"
#include "plan/mysql_blueprint.hpp"

namespace lu::clone {

// A blueprint's SQL is written for this search path.
inline constexpr const char* catalog_path = "pg_catalog, pg_temp";

struct KnownType {
  Oid oid = InvalidOid;
  int32 typmod = -1;
};

// As SQL would read the name, with the current search path.
KnownType find_type(const std::string& name);
// Runs `work` in a subtransaction, and tells whether it gets by without an error about a value or a constraint.
bool has_good_values(const std::function<void()>& work, pg::Outcome outcome = pg::Outcome::roll_back);
// Refuses casts for a source whose types are PostgreSQL's own.
void check_takes_casts(const source::Source& source, const std::string& casts);

// Which dates to look through for zeros, which takes a scan of their tables on the source.
enum class ZeroDates : bool { of_primary_keys, of_all_columns };

// It points into itself.
class MysqlDefinitions : NonCopyable {
 public:
  // Lists the databases that `schemas` names. A * stands for that of the source's address, if it has one.
  // `search_path` is the caller's, in which the casts' types are found.
  MysqlDefinitions(const source::Source& source, const Names& schemas, const std::string& casts,
                   const std::string& search_path);

  // Under their local names, and with numbers for OIDs. Only those databases have relations.
  [[nodiscard]] const Outline& outline() const { return outline_; }
  // Their local names, with the * spelled out. A name that the source lacks stays as it is.
  [[nodiscard]] const Names& schemas() const { return schemas_; }
  [[nodiscard]] plan::Blueprint translate(const std::function<bool(const SourceRelation&)>& is_chosen, ZeroDates zeros);
  // The views, routines, triggers and the like, as far as the source's user may see them.
  void add_other_objects(plan::Omissions& omissions, const std::function<bool(const SourceRelation&)>& is_chosen) const;

 private:
  [[nodiscard]] std::vector<std::vector<Names>> ask(std::span<const source::Statement> questions) const;
  void choose_databases(const Names& given);
  void list_tables();
  void read_definitions(std::vector<plan::ChosenTable>& tables) const;
  void look_at_rows(std::vector<plan::ChosenTable>& tables, ZeroDates zeros) const;
  void refuse_idle_casts(const std::vector<plan::ChosenTable>& tables) const;

  const source::Source& source_;
  plan::Casts casts_;
  Outline outline_;
  Names schemas_;
  std::set<Oid> databases_;               // that are chosen
  std::map<Oid, std::string> raw_names_;  // of databases and relations
};

}  // namespace lu::clone
