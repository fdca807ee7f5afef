#include "testdata/delivery.hpp"

#include "source_pg/errors.hpp"
#include "testdata/replacement.hpp"

namespace lu::testdata {
namespace {

constexpr size_t max_bytes_per_statement = size_t{16} << 20U;
constexpr int max_lost_races = 3;

// Whether an entity's own rows can be the cause. Any other error would meet every entity, and ends the task.
bool is_about_rows(const Error& error) {
  constexpr std::array classes{"09", "21", "22", "23", "27", "2F", "38", "40", "44", "54", "55P03", "P0"};
  return std::ranges::any_of(classes, [&](const char* start) { return error.sqlstate.starts_with(start); });
}

// Another task may have added the same referenced row just now.
bool may_be_lost_race(const Error& error) {
  return error.sqlstate == sqlstate::unique_violation || error.sqlstate.starts_with("40");
}

size_t bytes_of(const Entities& entities, const std::vector<Parcel>& parcels) {
  size_t bytes = 0;
  for (const Parcel& parcel : parcels) {
    for (const size_t row : parcel.entity->owned) {
      for (const std::optional<std::string>& cell : entities.rows[row].cells) {
        bytes += sizeof(Datum) + (cell ? cell->size() : 0);
      }
    }
  }
  return bytes;
}

}  // namespace

Delivery::Delivery(const unit::Model& model, const Environment& environment)
    : model_(model),
      environment_(environment),
      remote_(environment_server(environment)),
      layout_(read_layout(remote_, environment, model)) {}

// NOLINTNEXTLINE(misc-no-recursion): halving ends after a few levels
void Delivery::replace(const Entities& entities, std::vector<Parcel> parcels) {
  if (parcels.size() > 1 && bytes_of(entities, parcels) > max_bytes_per_statement) {
    return replace_in_halves(entities, parcels);
  }
  for (int lost_races = 0; !parcels.empty();) {
    Remote::Written written = remote_.write(replacement(model_, layout_, entities, parcels, reserved));
    if (!written.error) {
      if (take_answer(written.result, parcels)) {
        return;
      }
    } else if (!is_about_rows(*written.error)) {
      source::add_context(*written.error, "", cat("writing to environment ", in_quotes(environment_.name)));
      throw std::move(*written.error);
    } else if (parcels.size() > 1) {
      return replace_in_halves(entities, parcels);
    } else if (!may_be_lost_race(*written.error) || ++lost_races == max_lost_races) {
      const Error& error = *written.error;
      rejections[parcels.front().entity->id] =
          cat("the environment refused it: ", error.message, error.detail.empty() ? "" : ": ", error.detail);
      return;
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion)
void Delivery::replace_in_halves(const Entities& entities, const std::vector<Parcel>& parcels) {
  const auto middle = parcels.begin() + std::ssize(parcels) / 2;
  replace(entities, {parcels.begin(), middle});
  replace(entities, {middle, parcels.end()});
}

// Returns whether the parcels were written. If not, it takes out those that had an obstacle.
bool Delivery::take_answer(const source_pg::Result& answer, std::vector<Parcel>& parcels) {
  for (int row = 0; row < PQntuples(answer.get()); ++row) {
    const std::string entity(source_pg::text_at(answer, row, 0));
    if (entity.empty()) {
      referenced_roots.emplace_back(source_pg::text_at(answer, row, 1));
    } else if (entity == "-1") {
      throw Error(sqlstate::wrong_state,
                  cat("environment ", in_quotes(environment_.name), " has just become another database"))
          .with_hint("Check where its server leads, and run the task again.");
    } else {
      rejections[parcels.at(std::stoul(entity)).entity->id] = source_pg::text_at(answer, row, 1);
    }
  }
  return std::erase_if(parcels, [&](const Parcel& parcel) { return rejections.contains(parcel.entity->id); }) == 0;
}

}  // namespace lu::testdata
