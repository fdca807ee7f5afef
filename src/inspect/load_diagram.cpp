// Draws the plan that load::explain gives, so the picture cannot differ from lu.load_plan.
#include "inspect/inspect.hpp"

#include "catalog/tables.hpp"

namespace lu::inspect {
namespace {

plan::Diagram::Box box_for(const load::TableReport& table) {
  const bool copies = table.method != load::Method::skip && table.method != load::Method::error;
  std::string facts = load::method_names.at(static_cast<size_t>(table.method));
  if (copies && table.estimated_rows) {
    facts += cat(", ", *table.estimated_rows, *table.estimated_rows == 1 ? " row" : " rows");
  }
  if (table.slices > 1) {
    facts += cat(", ", table.slices, " slices");
  }
  return {table_name(table.table),
          {facts},
          table.wave,
          copies ? plan::Diagram::Style::owned : plan::Diagram::Style::disabled};
}

}  // namespace

plan::Diagram load_diagram(const load::Request& request) {
  plan::Diagram diagram{.title = cat("load from ", request.source),
                        .legend = "An arrow leads from a table to one that references it. Row counts are estimates.",
                        .rank_name = "wave",
                        .boxes = {},
                        .arrows = {}};
  std::map<Oid, size_t> box_of;
  for (const load::TableReport& table : load::explain(request)) {
    box_of[table.table] = diagram.boxes.size();
    diagram.boxes.push_back(box_for(table));
  }
  for (const auto& [table, part] : request.parts) {
    if (part.named.size() == 1) {  // the box shows that partition
      box_of[table] = box_of.at(part.named.front());
    }
  }
  std::set<std::pair<size_t, size_t>> pairs;
  for (const plan::Key& key : plan::effective_keys(catalog::read_schema({}))) {
    if (box_of.contains(key.link.parent) && box_of.contains(key.link.target)) {
      pairs.emplace(box_of.at(key.link.parent), box_of.at(key.link.target));
    }
  }
  for (const auto& [from, to] : pairs) {
    diagram.arrows.push_back({from, to, plan::Diagram::Style::owned});
  }
  return diagram;
}

}  // namespace lu::inspect
