// Compares the labels of enum types. PostgreSQL can add one at any place, but can neither drop nor move one.
#include "migrate/steps.hpp"

namespace lu::migrate {
namespace {

// The types that compared columns have, also as the elements of arrays.
std::set<Oid> column_types(const Diff& diff) {
  std::set<Oid> types;
  for (const Pair* const pair : diff.compared) {
    for (const ColumnDefinition& column : pair->source->columns) {
      types.insert(column.element_type);
    }
  }
  return types;
}

Names labels_in_both(Names labels, const Names& others) {
  const std::set<std::string> known(others.begin(), others.end());
  std::erase_if(labels, [&](const std::string& label) { return !known.contains(label); });
  return labels;
}

void compare_enum(Diff& diff, const std::string& type, const Names& here, const Names& wanted) {
  const auto object = [&](const std::string& label) { return cat(type, " ", sql_literal(label)); };
  const Names shared = labels_in_both(wanted, here);
  const std::set<std::string> kept(shared.begin(), shared.end());
  std::string place = shared.empty() ? "" : cat(" BEFORE ", sql_literal(shared.front()));
  for (const std::string& label : wanted) {
    if (!kept.contains(label)) {
      diff.add(Phase::label, {object(label), "add label",
                              cat("ALTER TYPE ", type, " ADD VALUE ", sql_literal(label), place, ";"), true});
    }
    place = cat(" AFTER ", sql_literal(label));
  }
  for (const std::string& label : here) {
    if (!kept.contains(label)) {
      diff.add(Phase::last, {object(label), "drop label", "/* PostgreSQL cannot drop a label. */"});
    }
  }
  if (labels_in_both(here, wanted) != shared) {
    diff.add(Phase::last, {type, "reorder labels", "/* PostgreSQL cannot move a label. */"});
  }
}

// Those that are missing here, or that this transaction has added.
std::vector<std::pair<std::string, std::string>> unusable_labels(const Diff& diff) {
  std::vector<std::pair<std::string, std::string>> labels;
  for (const auto& [name, type] : diff.source.enums) {
    const auto here = diff.local.enums.find(name);
    if (here == diff.local.enums.end()) {
      continue;
    }
    std::set<std::string> missing(type.labels.begin(), type.labels.end());
    for (size_t i = 0; i < here->second.labels.size(); ++i) {
      if (!pg::call(EnumUncommitted, here->second.label_oids[i])) {
        missing.erase(here->second.labels[i]);
      }
    }
    for (const std::string& label : missing) {
      labels.emplace_back(name, label);
    }
  }
  return labels;
}

// A partition's bound has no cast, and an array has its labels in one string.
bool may_use_label(const std::string& statement, const std::string& type, const std::string& label) {
  const auto has = [&](const std::string& text) { return statement.find(text) != std::string::npos; };
  const std::string literal = sql_literal(label);
  return has(cat(literal, "::", type)) || (has(" FOR VALUES ") && has(literal)) ||
         (has(cat("'::", type, "[]")) && has(literal.substr(1, literal.size() - 2)));
}

}  // namespace

void compare_labels(Diff& diff) {
  const std::set<Oid> used = column_types(diff);
  for (const auto& [name, type] : diff.source.enums) {
    const auto here = diff.local.enums.find(name);
    if (here != diff.local.enums.end() && (diff.raw_schemas.contains(type.raw_schema) || used.contains(type.oid))) {
      compare_enum(diff, name, here->second.labels, type.labels);
    }
  }
}

Names hold_back_uses_of_new_labels(Diff& diff) {
  const auto labels = unusable_labels(diff);
  Names objects;
  for (Step& step : diff.steps) {
    pg::check_for_interrupts();
    const auto is_used = [&](const auto& label) { return may_use_label(step.statement, label.first, label.second); };
    if ((step.is_safe || step.awaits_proof) && step.phase != Phase::label && std::ranges::any_of(labels, is_used)) {
      step.is_safe = false;
      step.awaits_proof = false;
      objects.push_back(step.object);
    }
  }
  return objects;
}

}  // namespace lu::migrate
