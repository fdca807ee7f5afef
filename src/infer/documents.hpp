// Decides at which paths the sampled documents of a JSON column hold personal data.
//
// A key may itself be a value, as in {"ada@example.com": {...}}. So a path names only keys that are part of the
// documents' layout, and has a wildcard for the others.
#pragma once

#include "infer/personal.hpp"
#include "plan/json_path.hpp"

namespace lu::infer {

struct PathVerdict {
  std::string path;  // as lu.mask_column takes it
  Verdict verdict;
};

class DocumentTally {
 public:
  DocumentTally();
  ~DocumentTally();

  // Takes what plan::walk_json visits.
  void add(std::span<const plan::JsonStep> place, plan::JsonPart part, std::string_view text);
  // Call it once.
  std::vector<PathVerdict> judge(std::string_view column, int this_year);

  struct Node;

 private:
  std::unique_ptr<Node> root_;
  size_t nodes_ = 0;
};

}  // namespace lu::infer
