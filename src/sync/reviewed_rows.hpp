// Keeps a reviewer's sync from undoing local edits of the rows that another stored instance owns more firmly.
//
// A row counts as edited if it was updated after that instance's last sync, and not by a sync or a load. Any other
// difference is the source's news, and is written. So is an edited row that the call's own rows cannot do without.
#pragma once

#include "sync/pointers.hpp"

namespace lu::sync {

// It costs nothing unless the unit has a reviewer's link.
class ReviewedRows {
 public:
  explicit ReviewedRows(Claims& claims) : claims_(claims) {}

  // Takes the updates of edited rows out of the difference.
  void spare_edits(std::vector<write::Changes>& changes);
  // Takes out the conflicts with spared rows, which are written from now on.
  void give_way(std::vector<write::Conflict>& conflicts);
  // After the write, so that the next sync does not take our own updates for edits.
  void note_updates();

 private:
  struct Update {
    size_t table;
    uint32 entry;
    bool is_newer = false;  // than the last sync of its firmer owner, if that stays its owner
  };

  std::vector<Update> find_updates(const std::vector<write::Changes>& changes);
  bool is_in_the_way(const Update& update, const std::vector<write::Changes>& changes);

  Claims& claims_;
  std::vector<Update> written_;
  std::set<std::pair<size_t, uint32>> spared_;  // by table and entry
  std::set<std::pair<size_t, uint32>> needed_;
};

}  // namespace lu::sync
