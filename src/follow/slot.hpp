// A follow's replication slot, which is all that it creates on the source.
#pragma once

#include "follow/control.hpp"

namespace lu::follow {

struct SlotFacts {
  bool is_active = false;
  bool is_usable = false;  // it is pgoutput's, in this database, and the source has kept its WAL
  int64 retained_bytes = 0;
};

// As the source will take it.
std::string checked_slot_name(const std::string& given);
// A new one for each call, since the source may not have noticed yet that an earlier session has gone.
std::string new_temporary_slot(int64 job);
// What the names of a job's temporary slots begin with.
std::string temporary_slot_prefix(int64 job);

// A name that ends in % stands for all that begin so.
std::optional<SlotFacts> find_slot(ControlSession& control, const std::string& slot);
Error slot_is_taken(const std::string& source, const std::string& slot);
// Both give its session a few seconds to end.
void drop_slot(ControlSession& control, const std::string& slot);
std::optional<SlotFacts> await_idle_slot(ControlSession& control, const std::string& slot);

}  // namespace lu::follow
