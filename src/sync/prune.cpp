// Removes the rows that a sync brought and that nothing here needs any more.
//
// Every row with such a note is a candidate. It stays if a stored instance of any unit owns it, or if a row that stays
// points at it. So rows that only point at each other go together. A refresh also leaves all that its source still has.
// It does remove a lost row whose children by a declared key are orphans on the source too. A table that any unit keeps
// whole is left alone.
#include "catalog/table_rules.hpp"
#include "pg/progress.hpp"
#include "sync/safeguards.hpp"
#include "write/provenance.hpp"

namespace lu::sync {
namespace {

bool is_declared_key(const Pointer& pointer) {
  return pointer.kind == Pointer::Kind::declared && pointer.population == nullptr;
}

class Pruning {
 public:
  // With a plan, only rows that its sources lack are removed.
  Pruning(const unit::Model& model, const ReadPlan* plan, GivenSnapshot snapshot = {})
      : plan_(plan),
        snapshot_(std::move(snapshot)),
        store_(model),
        no_ids_(model.id_columns()),
        claims_(model, store_, no_ids_) {}

  std::vector<write::Counts> run(const LocalRows* among = nullptr) {
    pg::progress::begin(pg::progress::Phase::comparing);
    const std::set<Oid> whole = catalog::all_whole_tables();
    among == nullptr ? stage_synced_rows(whole) : stage_synced_rows(whole, *among);
    // Usually the unit itself needs them all, and then no other has to be opened.
    Claims own_claims(claims_.model, store_, no_ids_);
    own_claims.leave_out_other_units();
    keep_needed_rows(own_claims);
    keep_loaded_rows();
    keep_needed_rows(claims_);
    if (plan_ != nullptr) {
      keep_rows_on_source();
    }
    claims_.lock(find_leaving_rows(store_));
    keep_needed_rows(claims_);
    if (plan_ != nullptr) {
      keep_declared_parents();
    }
    std::vector<write::Changes> changes = store_.diff();
    if (!std::ranges::all_of(changes, &write::Changes::empty)) {
      store_.record(changes, store_.write(changes));
    }
    return unit::summarize(claims_.model, changes);
  }

 private:
  using RowSet = std::set<std::pair<size_t, uint64>>;  // by table and place
  using HolderVisitor = std::function<void(size_t table, rows::Place, rows::Row, Candidate& parent)>;

  void stage_synced_rows(const std::set<Oid>& whole) {
    for (write::TargetTable& target : store_.tables) {
      if (whole.contains(target.table().oid)) {
        continue;
      }
      write::scan_synced_rows(target.local, store_.snapshot, [&](rows::Place place, rows::Row row, uint32) {
        target.staged[target.staged.add_local(place, row)].locally_owned = true;
      });
    }
  }

  void stage_synced_rows(const std::set<Oid>& whole, const LocalRows& among) {
    Candidates rows(store_.size());
    for_each_local_row(store_, among, [&](size_t table, uint32 entry) { rows[table].push_back({entry}); });
    claims_.find_provenance(rows);
    for (size_t table = 0; table < rows.size(); ++table) {
      for (const Candidate& row : rows[table]) {
        store_[table].staged[row.entry].locally_owned = row.is_synced && !whole.contains(store_.table(table).oid);
      }
    }
  }

  // A use for rows that the source has lost is no reason to keep them. Whether a declared key is, depends on its row.
  [[nodiscard]] Pointers::Choice protects() const {
    return [this](const Pointer& pointer) {
      return plan_ == nullptr || (pointer.kind != Pointer::Kind::need && !is_declared_key(pointer));
    };
  }

  // The roots of the stored instances are set aside first, which spares a search for their many children.
  void keep_needed_rows(Claims& claims) {
    Candidates candidates = find_leaving_rows(store_);
    claims.find_owners(candidates);
    keep_where(store_, candidates, &Candidate::is_shared);
    if (!is_empty(candidates)) {
      claims.pointers().find_references(candidates, protects());
      CandidateLinks(claims, candidates, protects()).keep(&Candidate::is_referenced);
    }
  }

  void keep_loaded_rows() {
    Candidates candidates = find_leaving_rows(store_);
    claims_.find_provenance(candidates);
    keep_where(store_, candidates, &Candidate::is_loaded);
  }

  void keep_rows_on_source() {
    Candidates candidates = find_leaving_rows(store_);
    if (is_empty(candidates)) {
      return;
    }
    Fetcher fetcher(
        claims_.model, *plan_, store_, [] { return false; }, nullptr, snapshot_);
    for (size_t table = 0; table < candidates.size(); ++table) {
      for (size_t i = 0; const Presence presence : look_on_source(*plan_, store_, fetcher, table, candidates[table])) {
        candidates[table][i++].is_referenced = presence != Presence::absent;
      }
    }
    CandidateLinks(claims_, candidates, protects()).keep(&Candidate::is_referenced);
    find_orphans(fetcher);
    fetcher.finish();
  }

  // Visits the staying rows that point at a candidate by a declared key.
  void for_each_holder(Candidates& candidates, const HolderVisitor& visit) {
    if (is_empty(candidates)) {
      return;
    }
    for (Pointer& pointer : claims_.pointers().all) {
      if (!is_declared_key(pointer) || candidates[pointer.target.table].empty()) {
        continue;
      }
      const pg::ScratchMemory memory;
      const CandidatesByKey parents(store_, pointer.target, candidates);
      claims_.pointers().find_holders(pointer, parents.keys, [&](rows::Place place, rows::Row row, uint32 key) {
        for (Candidate* const parent : parents.candidates[key]) {
          visit(pointer.holder.table, place, row, *parent);
        }
      });
    }
  }

  void find_orphans(Fetcher& fetcher) {
    Candidates lost = find_leaving_rows(store_);
    Candidates holders(store_.size());
    RowSet seen;
    for_each_holder(lost, [&](size_t table, rows::Place place, rows::Row row, Candidate&) {
      if (table != write::outside && seen.emplace(table, place.number()).second) {
        holders[table].push_back({store_[table].staged.add_local(place, row)});
      }
    });
    if (is_empty(holders)) {
      return;
    }
    claims_.find_owners(holders);
    claims_.find_provenance(holders);
    for (size_t table = 0; table < holders.size(); ++table) {
      for (size_t i = 0; const Presence presence : look_on_source(*plan_, store_, fetcher, table, holders[table])) {
        const Candidate& row = holders[table][i++];
        if (presence == Presence::present && row.was_brought() && !row.is_generated && !row.has_other_source) {
          orphans_.emplace(table, store_[table].staged[row.entry].place.number());
        }
      }
    }
  }

  // It comes after the lock, so a row that has been written meanwhile counts too.
  void keep_declared_parents() {
    Candidates lost = find_leaving_rows(store_);
    for_each_holder(lost, [&](size_t table, rows::Place place, rows::Row, Candidate& parent) {
      parent.is_referenced = parent.is_referenced || !orphans_.contains({table, place.number()});
    });
    if (!is_empty(lost)) {
      CandidateLinks(claims_, lost, [](const Pointer& pointer) {
        return pointer.kind != Pointer::Kind::need;
      }).keep(&Candidate::is_referenced);
    }
  }

  const ReadPlan* plan_;
  GivenSnapshot snapshot_;
  unit::Store store_;
  rows::KeySet no_ids_;
  Claims claims_;
  RowSet orphans_;  // the copies that the source still has, although it has lost their parent
};

}  // namespace

std::vector<write::Counts> prune(unit::Model& model, bool dry_run) {
  const pg::progress::Call progress(pg::progress::Command::remove, model.unit.instance_table, model.unit.name);
  std::vector<write::Counts> results;
  pg::subtransaction([&] {
    unit::with_retries(model, [&] { results = Pruning(model, nullptr).run(); });
    return dry_run ? pg::Outcome::roll_back : pg::Outcome::keep;
  });
  return results;
}

std::vector<write::Counts> prune_lost_rows(unit::Model& model, const GivenSnapshot& snapshot, const LocalRows* among) {
  const pg::progress::Call progress(pg::progress::Command::sync, model.unit.instance_table, model.unit.name);
  std::vector<write::Counts> results;
  unit::with_retries(
      model, [&] { results = Pruning(model, plan_reads(model, full_duties(model)).get(), snapshot).run(among); });
  return results;
}

}  // namespace lu::sync
