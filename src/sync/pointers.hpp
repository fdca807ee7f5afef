// The ways in which a local row can point at a row of the unit: foreign keys, declared keys, and the links of
// any unit.
#pragma once

#include "sync/claims.hpp"

namespace lu::sync {

struct Pointer {
  enum class Kind : std::uint8_t {
    foreign_key,
    declared,  // a declared key, or a link that leads to a key where no foreign key does
    need,      // any other referenced link: the holder has a use for the rows, but does not name one
  };

  // Whether the row passes the link's filter, which may tell what its columns point at.
  bool counts(rows::Row row);

  Kind kind = Kind::foreign_key;
  write::KeyEnd holder;
  write::KeyEnd target;
  const write::Reference* reference = nullptr;  // of a foreign key
  // Of a link. A declared key has only the table.
  const unit::Model* unit = nullptr;
  const Population* population = nullptr;
  const write::LocalTable* holder_table = nullptr;
  std::optional<transform::RowFilter> filter = {};
  // Of a declared key from outside the unit, whose table and columns are only looked up once it is searched.
  const plan::Key* outside_key = nullptr;
};

// The candidates of a pointer's target table, by the columns that it points at.
struct CandidatesByKey {
  CandidatesByKey(write::LocalTarget& store, const write::KeyEnd& target, Candidates& all);

  // Those that the row points at, each only the first time.
  std::vector<Candidate*> take(rows::KeyReader& from_holder, rows::Row holder);

  rows::KeySet keys;
  std::vector<std::vector<Candidate*>> candidates;
};

class Pointers : NonCopyable {
 public:
  using Choice = std::function<bool(const Pointer&)>;

  explicit Pointers(Claims& claims);

  void add_links_of(const unit::Model& unit);

  // Marks the candidates that a row will point at after the call.
  void find_references(Candidates& candidates, const Choice& is_chosen = nullptr);
  // Visits the local rows that hold one of the keys, and that the call neither supplies nor removes.
  void find_holders(Pointer& pointer, const rows::KeySet& keys, const write::RowReader::Visitor& visit);

  std::deque<Pointer> all;

 private:
  void add_link(const unit::Model& unit, const unit::Link& link);

  void add_declared_keys();
  void open_holder(Pointer& pointer, const plan::Key& key);

  Claims& claims_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::map<Oid, TableDef> outside_definitions_;
  write::HolderColumns outside_columns_;
  std::deque<write::LocalTable> outside_tables_;
};

// Follows the pointers of a candidate that stays after all, at a cost that does not grow with the number of candidates.
class CandidateLinks {
 public:
  CandidateLinks(Claims& claims, Candidates& candidates, const Pointers::Choice& is_chosen = nullptr);

  // Marks the candidates that the row will reference after the call, and adds those that were not marked yet to
  // `found`.
  void follow(FoundCandidate staying, std::vector<FoundCandidate>& found);
  // Keeps the chosen candidates, and all that they lead to.
  void keep(const std::function<bool(const Candidate&)>& is_needed);

 private:
  struct Way {
    Pointer* pointer;
    std::optional<CandidatesByKey> targets = {};
    std::optional<rows::KeyReader> from_holder = {};
  };

  write::LocalTarget& store_;
  Candidates& candidates_;
  pg::Memory memory_;
  std::vector<std::vector<Way>> ways_;  // by the holder's table
};

}  // namespace lu::sync
