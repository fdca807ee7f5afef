// Entities as text: the form in which they go into a version or an environment.
#pragma once

#include "rows/key_set.hpp"
#include "unit/model.hpp"

namespace lu::testdata {

using Cells = std::vector<std::optional<std::string>>;

struct TextRow {
  size_t table = 0;  // in the model
  Cells cells;
};

struct Entity {
  std::string id;
  // Numbers in Entities::rows. Without owned rows, the entity is not there.
  std::vector<size_t> owned;
  std::vector<size_t> referenced;
};

struct Entities {
  std::vector<Names> columns;  // by table: what its rows have cells for
  std::vector<TextRow> rows;
  std::vector<Entity> list;
};

// Tasks work on this many at a time, which bounds their memory.
inline constexpr size_t entities_per_batch = 200;

// The store's copies, in the order of `ids`, each with every row of the unit that its links and foreign keys need.
Entities read_entities(const unit::Model& model, std::span<const std::string> ids);

// Ids to and from the text that tasks keep, which does not depend on the session's settings.
Names id_texts(const rows::KeySet& ids);
rows::KeySet id_set(const unit::Model& model, std::span<const std::string> ids);

}  // namespace lu::testdata
