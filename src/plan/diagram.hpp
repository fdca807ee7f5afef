// Pictures of a unit and of a load, as the source text for Mermaid or Graphviz.
#pragma once

#include "plan/definition.hpp"

namespace lu::plan {

struct Diagram {
  enum class Style : std::uint8_t { owned, referenced, disabled };
  struct Box {
    std::string title;
    Names lines;
    int rank = 0;
    Style style = Style::owned;
  };
  struct Arrow {
    size_t from = 0;
    size_t to = 0;
    Style style = Style::owned;
  };

  std::string title;
  std::string legend;
  std::string rank_name;  // what the boxes of one rank have in common, such as "order"
  std::vector<Box> boxes;
  std::vector<Arrow> arrows;
};

// A box for each table, at its order, that lists its populations, and an arrow for each link.
Diagram unit_diagram(const Unit& unit, const TableLabel& label);

// Whatever the texts hold, they stay text.
std::string to_mermaid(const Diagram& diagram);
std::string to_dot(const Diagram& diagram);

}  // namespace lu::plan
