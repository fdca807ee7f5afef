// Syncs instances. The caller has opened the model for writing and acts as the unit's owner.
#pragma once

#include "sync/attempt.hpp"

namespace lu::sync {

// Decides, once the instances are locked, what each population does. Nothing means that the call has no work.
using ChooseDuties = std::function<std::optional<std::vector<unit::Duty>>(const std::vector<unit::Instance>&)>;

std::vector<write::Counts> sync(unit::Model& model, const rows::KeySet& ids, const SyncOptions& options,
                                const ChooseDuties& choose_duties = nullptr);

}  // namespace lu::sync
