// Writes to an environment, which commits by itself.
#pragma once

#include "testdata/cargo.hpp"

namespace lu::testdata {

class Delivery {
 public:
  // Connects, and refuses a database that must not be written.
  Delivery(const unit::Model& model, const Environment& environment);

  [[nodiscard]] const Layout& layout() const { return layout_; }

  // Each entity is replaced whole, or is rejected and stays as it is.
  void replace(const Entities& entities, std::vector<Parcel> parcels);

  Names reserved;                                 // ids of the entities that other roles hold
  std::map<std::string, std::string> rejections;  // id to reason
  Names referenced_roots;                         // ids of root rows that were added for other entities' sake

 private:
  void replace_in_halves(const Entities& entities, const std::vector<Parcel>& parcels);
  bool take_answer(const source_pg::Result& answer, std::vector<Parcel>& parcels);

  const unit::Model& model_;
  const Environment& environment_;
  Remote remote_;
  Layout layout_;
};

}  // namespace lu::testdata
