// Instance ids to and from the text that jobs and tasks keep, which does not depend on the session's settings.
#pragma once

#include "rows/key_set.hpp"
#include "unit/model.hpp"

namespace lu::unit {

Names id_texts(const rows::KeySet& ids);
// The lowest `limit` of them in order, as this session writes them.
Names sorted_ids(const rows::KeySet& ids, int64 limit = INT64_MAX);
// `numbers`, if given, gets each text's number in the set.
rows::KeySet id_set(const Model& model, std::span<const std::string> texts, std::vector<uint32>* numbers = nullptr);

}  // namespace lu::unit
