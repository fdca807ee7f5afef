// Lets a row into an environment past a constraint that is NOT VALID both there and in the store.
//
// SQL cannot write such a row, so we do what a restore does: the constraint is added after the rows. It is dropped and
// added again within the writing transaction, so nobody sees the table without it. That locks the table against readers
// until the commit, and is therefore done only once a row has been refused.
#pragma once

#include "target_remote/session.hpp"
#include "write/tolerated.hpp"

namespace lu::target_remote {

// The constraint that `error` names, if rows may break it.
Oid tolerated_constraint(const Error& error, std::span<const TableDef> tables, const write::Tolerated& tolerated);

class LiftedConstraints {
 public:
  // Takes up the constraint that `error` names. False if it is not tolerated, is lifted already, or could not be put
  // back as it was. It ends the session's transaction. `tables` are as the environment describes them.
  bool lift(const Error& error, std::span<const TableDef> tables, const write::Tolerated& tolerated, Session& session);
  // Puts what drops and adds them around a transaction's writes.
  void surround(std::vector<Command>& writes) const;

 private:
  std::map<std::string, Names> restoring_by_drop_;
};

}  // namespace lu::target_remote
