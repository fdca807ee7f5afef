// What a source's feed covers of a unit, and what its changes say about the unit's rows.
//
// It holds names and numbers but nothing of a model, so it lasts for as long as the unit's revision does.
#pragma once

#include "follow/followed.hpp"
#include "sync/touched.hpp"

namespace lu::follow {

class UnitFeed {
 public:
  // Describes the unit's sources.
  UnitFeed(unit::Model& model, const std::string& source);

  [[nodiscard]] bool is_for(const unit::Model& model) const { return version_ == version_of(model); }
  [[nodiscard]] const std::vector<Watched>& watched() const { return watched_; }
  // As Followed::columns().
  Names choose_columns(Oid table, const Identity& identity);

  // These take a link's number.

  [[nodiscard]] bool is_watched(size_t link) const { return links_[link].from != nullptr; }
  // Why its rows can change unnoticed, in words that follow the population's name. Empty for most.
  [[nodiscard]] const std::string& gap(size_t link) const { return links_[link].gap; }

  [[nodiscard]] unit::FollowMark mark() const;
  // Nothing if any row may have changed.
  [[nodiscard]] std::optional<sync::Touched> find_touched(const unit::Model& model, const Changes& changes) const;

 private:
  struct FedLink {
    std::shared_ptr<const TableDef> from;  // null if it reads no table of the source
    std::string gap;
    Names copied;        // the columns that it reads
    Names link_columns;  // with those of a declared key's filter
    Names key;           // that its table's rows are matched by
    Names lookup;        // by which the local row of a changed one is found, if it can be
  };
  struct FedTable {
    Identity identity;
    Names columns;
  };
  class Reading;

  static std::string version_of(const unit::Model& model);
  void watch(const source::Selection& selection);

  std::string source_;
  std::string version_;
  std::vector<FedLink> links_;
  std::vector<bool> is_read_by_key_;  // by table of the unit
  std::vector<Watched> watched_;
  std::map<Oid, FedTable> tables_;  // by the source's OID
};

}  // namespace lu::follow
