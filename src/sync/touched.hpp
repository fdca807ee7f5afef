// Decides, without reading a source, what has to be synced because some of its rows have changed.
//
// A row that enters or leaves a stored instance either has changed itself, and then its link leads up to that instance,
// or lies below one that has. So those instances are synced. A referenced row is read again by itself, since any number
// of instances may need it. Only where that cannot be done are the instances synced that use it.
#pragma once

#include "sync/claims.hpp"
#include "sync/sync.hpp"

namespace lu::sync {

struct Touched {
  rows::KeySet ids;       // of stored instances
  rows::KeySet root_ids;  // of the root rows that have changed, stored or not
  LocalRows referenced_rows = {};
  LocalRows lost_rows = {};
  std::set<size_t> whole_tables = {};
};

class TouchFinder : NonCopyable {
 public:
  // `is_read_by_key` is by table: reading one of its rows by key gives all that a sync would.
  TouchFinder(const unit::Model& model, std::vector<bool> is_read_by_key);
  ~TouchFinder();

  // A changed row of the link's population has, or had, these values in the link's columns.
  void add_link_values(size_t link, rows::Row row);
  // The source's rows with these keys have changed, or else no longer have them.
  void add_keys(size_t table, const Columns& columns, const rows::KeySet& keys, bool are_gone);
  Touched finish();

 private:
  class Ascent;
  struct FoundRow {
    size_t table;
    uint32 entry;
    Owners::Node node;
    bool is_gone;
  };
  // The values of a link to a table's key, whose rows matter only if they are not here yet.
  struct LinkValues {
    rows::KeyReader reader;
    rows::KeySet keys;
  };

  void find_users_of_new_rows();
  void find_used_rows(const unit::Link& link, std::vector<Candidate>& candidates, int holders_to_try);
  void judge_unowned_rows(const std::vector<FoundRow>& rows, Touched& touched);

  const unit::Model& model_;
  std::vector<bool> is_read_by_key_;
  MemoryContext memory_ = CurrentMemoryContext;
  unit::Store store_;
  Owners owners_;
  std::unique_ptr<Ascent> to_owners_;
  std::unique_ptr<Ascent> to_users_;
  std::vector<FoundRow> found_;
  std::map<size_t, LinkValues> link_values_;  // by link
};

}  // namespace lu::sync
