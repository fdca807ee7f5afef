#include "generator/draft.hpp"

namespace lu::generator {
namespace {

NullableDatum datum_of(const Column& column, const Text& text) {
  return {text ? pg::Value::parse(column.type, text, column.typmod).datum() : 0, !text};
}

}  // namespace

std::optional<Names> Draft::key_at(const Positions& positions) const {
  Names key;
  for (const int position : positions) {
    const Text& text = texts[position];
    if (!text) {
      return std::nullopt;
    }
    key.push_back(*text);
  }
  return key;
}

bool Draft::has_open(const Positions& positions) const {
  return std::ranges::any_of(positions, [&](int position) { return holds[position] == Hold::open; });
}

Trial::Trial(TableRecipe& table, Draft& draft) : table(table), draft(draft), datums_(table.table.width) {
  for (const Column& column : table.table.columns) {
    datums_.set(column.position, datum_of(column, draft.texts[column.position]));
  }
}

pg::Value Trial::value(int position) const {
  return {table.columns[position].column->type, datums_.values[position], datums_.nulls[position]};
}

// It changes nothing if it fails.
void Trial::put(int position, Text text, Hold hold) {
  const ColumnRecipe& own = table.columns[position];
  if (text && own.masker != nullptr) {
    text = own.masker->apply_to_text(*text);
  }
  const NullableDatum datum = datum_of(*own.column, text);
  undo_.push_back({position,
                   std::exchange(draft.texts[position], std::move(text)),
                   std::exchange(draft.holds[position], hold),
                   {datums_.values[position], datums_.nulls[position]}});
  datums_.set(position, datum);
}

std::optional<Error> Trial::start(int position, Text text, Hold hold, bool may_fail) {
  if (may_fail && text) {
    return error_of([&] { put(position, text, hold); });
  }
  put(position, std::move(text), hold);
  return std::nullopt;
}

void Trial::compute(int position) {
  const pg::Value result = table.columns[position].computed->value(row());
  put(position, result.is_null() ? std::nullopt : Text(result.text()), Hold::computed);
}

// The insert reports a generated column that cannot be computed, unless a rule has its inputs changed before.
void Trial::compute_all() {
  for (const int position : table.computed) {
    if (draft.holds[position] != Hold::open) {
      continue;
    }
    if (!table.columns[position].column->generated) {
      compute(position);
    } else if (error_of([&] { compute(position); })) {
      put(position, std::nullopt, Hold::computed);
    }
  }
}

bool Trial::compute_after(size_t mark) {
  return std::ranges::none_of(table.computed, [&](int position) {
    return draft.holds[position] == Hold::computed && has_changed(table.columns[position].computed->reads, mark) &&
           error_of([&] { compute(position); });
  });
}

bool Trial::change(int position, Text text) {
  Assert(draft.holds[position] == Hold::free);
  const size_t before = mark();
  return !start(position, std::move(text), Hold::free, true) && compute_after(before);
}

bool Trial::is_held(const Dependency& dependency, int position) const {
  if (draft.holds[position] != Hold::linked) {
    return draft.holds[position] != Hold::open;
  }
  return std::ranges::any_of(table.dependencies, [&](const Dependency& other) {
    return &other != &dependency && has(other.columns, position) && draft.key_at(other.columns);
  });
}

bool Trial::link(const Dependency& dependency, const Names& key) {
  std::vector<size_t> loose;
  for (size_t i = 0; i < key.size(); ++i) {
    const Text& text = draft.texts[dependency.columns[i]];
    if (!is_held(dependency, dependency.columns[i])) {
      loose.push_back(i);
    } else if (text && text != key[i]) {
      return false;
    }
  }
  const size_t before = mark();
  const auto is_refused = [&](size_t i) {
    return start(dependency.columns[i], key[i], Hold::linked, true).has_value();
  };
  return std::ranges::none_of(loose, is_refused) && compute_after(before);
}

bool Trial::may_unlink(const Dependency& dependency) const {
  bool has_loose = false;
  for (const int position : dependency.columns) {
    const bool is_loose = !is_held(dependency, position);
    if (is_loose ? !table.columns[position].is_nullable : dependency.matches_full && draft.texts[position]) {
      return false;
    }
    has_loose = has_loose || is_loose;
  }
  return has_loose;
}

bool Trial::unlink(const Dependency& dependency) {
  if (!may_unlink(dependency)) {
    return false;
  }
  const size_t before = mark();
  for (const int position : dependency.columns) {
    if (!is_held(dependency, position)) {
      put(position, std::nullopt, Hold::linked);
    }
  }
  return compute_after(before);
}

void Trial::take_back(size_t mark) {
  for (; undo_.size() > mark; undo_.pop_back()) {
    Undo& last = undo_.back();
    draft.texts[last.position] = std::move(last.text);
    draft.holds[last.position] = last.hold;
    datums_.set(last.position, last.datum);
  }
}

bool Trial::has_changed(const Positions& positions, size_t mark) const {
  return std::ranges::any_of(std::span(undo_).subspan(mark),
                             [&](const Undo& change) { return has(positions, change.position); });
}

}  // namespace lu::generator
