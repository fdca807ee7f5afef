// Which populations of an instance are due.
#include "unit/instances.hpp"

namespace lu::unit {
namespace {

using pg::Value;

// Only false holds a population back: a comparison with a last sync that never happened gives NULL.
bool decides_to_run(const Model& model, const Link& link, rows::Key id, std::optional<TimestampTz> last_sync) {
  const std::string context = cat("decision function of ", population_label(model.unit, *link.population));
  const pg::ErrorContext in_context(context);
  const std::vector<pg::Row> rows =
      pg::query(cat("SELECT ", freshness_of(model, link).decision, "($1, $2, $3, $4) IS NOT FALSE"),
                {Value::of(model.unit.name), Value::of(link.population->name),
                 Value::of(rows::key_text(rows::KeySet(model.id_columns()).types(), id)),
                 Value(TIMESTAMPTZOID, TimestampTzGetDatum(last_sync.value_or(0)), !last_sync)});
  return rows.at(0).at(0).boolean();
}

Duty duty_of(const Model& model, const Link& link, rows::Key id, const Instance& instance, bool all_are_due,
             TimestampTz followed_as_of) {
  const Freshness& freshness = freshness_of(model, link);
  const std::optional<TimestampTz> last_sync = instance.last_sync(*link.population);
  if (!link.population->enabled) {
    return Duty::disabled;
  }
  if (freshness.method == SyncMethod::decision) {
    return decides_to_run(model, link, id, last_sync) ? Duty::runs : Duty::held;
  }
  const TimestampTz as_of = std::max(last_sync.value_or(0), instance.is_fed(*link.population) ? followed_as_of : 0);
  const bool is_due = all_are_due || !last_sync ||
                      (freshness.method == SyncMethod::interval &&
                       (freshness.max_age_us == 0 || GetCurrentTimestamp() - as_of >= freshness.max_age_us));
  return is_due ? Duty::runs : Duty::rests;
}

// With no stored copy, a function that holds back the root cannot be followed, for any population that it decides on.
void release_first_sync(const Model& model, std::vector<Duty>& duties) {
  const size_t root = model.first_root_link();
  if (root == none || duties[root] != Duty::held) {
    return;
  }
  for (size_t link = 0; link < duties.size(); ++link) {
    if (duties[link] == Duty::held &&
        freshness_of(model, model.links[link]) == freshness_of(model, model.links[root])) {
      duties[link] = Duty::runs;
    }
  }
}

}  // namespace

const Freshness& freshness_of(const Model& model, const Link& link) {
  return link.population->freshness ? *link.population->freshness : model.unit.freshness;
}

std::optional<std::vector<Duty>> due_duties(const Model& model, rows::Key id, const Instance& instance, bool force,
                                            TimestampTz followed_as_of) {
  if (instance.is_generated()) {
    return std::nullopt;
  }
  std::vector<Duty> duties;
  std::vector<bool> is_refilled(model.tables.size());
  for (const Link& link : model.links) {
    // Rows that a delete-mode population has removed would otherwise come back.
    const bool must_remove_again = link.population->mode == Mode::remove && is_refilled[link.table];
    duties.push_back(duty_of(model, link, id, instance,
                             force || must_remove_again || instance.revision != model.unit.revision, followed_as_of));
    is_refilled[link.table] = is_refilled[link.table] || (duties.back() == Duty::runs && link.population->adds_rows());
  }
  if (!instance.is_stored) {
    release_first_sync(model, duties);
  }
  return std::ranges::count(duties, Duty::runs) > 0 ? std::optional(std::move(duties)) : std::nullopt;
}

}  // namespace lu::unit
