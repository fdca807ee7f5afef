// Instance ids to and from the text that jobs and tasks keep, which does not depend on the session's settings.
#include "unit/instances.hpp"

namespace lu::unit {

Names id_texts(const rows::KeySet& ids) {
  pg::LocalSettings settings;
  settings.set("timezone", "UTC");
  const pg::PortableValues portable;
  Names texts;
  for (uint32 id = 0; id < ids.size(); ++id) {
    pg::check_for_interrupts();
    texts.push_back(ids.types().front().text(ids[id][0]));
  }
  return texts;
}

Names sorted_ids(const rows::KeySet& ids, int64 limit) {
  std::vector<uint32> order(ids.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](uint32 a, uint32 b) { return ids.less(a, b); });
  order.resize(std::min<int64>(ids.size(), limit));
  Names items;
  for (const uint32 id : order) {
    pg::check_for_interrupts();
    items.push_back(ids.types().front().text(ids[id][0]));
  }
  return items;
}

rows::KeySet id_set(const Model& model, std::span<const std::string> texts, std::vector<uint32>* numbers) {
  const pg::PortableValues portable;
  rows::KeySet ids(model.id_columns());
  for (const std::string& text : texts) {
    const Datum id = pg::Value::parse(model.id->base_type, text).datum();
    const uint32 number = ids.insert(&id).first;
    if (numbers != nullptr) {
      numbers->push_back(number);
    }
  }
  return ids;
}

}  // namespace lu::unit
