#include "fetch/shape.hpp"

#include "fetch/local_shape.hpp"
#include "fetch/remote_shape.hpp"

namespace lu::fetch {
namespace {

using Shapes = std::vector<std::shared_ptr<const Shape>>;

constexpr size_t max_remembered_sources = 16;
constexpr size_t max_remembered_shapes = 8192;  // of each source

struct Remembered {
  decltype(Source::options) options;
  std::unordered_map<std::string, std::shared_ptr<const Shape>> shapes;
};

std::map<std::pair<Oid, Oid>, Remembered> remembered;  // by server and role

Remembered& remembered_for(const Source& source) {
  const std::pair key(source.server, source.role);
  if (remembered.size() >= max_remembered_sources && !remembered.contains(key)) {
    remembered.clear();
  }
  Remembered& entry = remembered[key];
  if (entry.options != source.options || entry.shapes.size() > max_remembered_shapes) {
    entry = {source.options, {}};
  }
  return entry;
}

std::string key_of(const Origin& origin, const std::string& search_path) {
  return origin.query.empty() ? cat(origin.schema, '\0', origin.table) : cat('\0', search_path, '\0', origin.query);
}

// Nothing remembered is used here, so after a dead connection has been replaced, an error is the real one.
std::vector<Shape> ask(const Source& source, std::span<const Origin* const> origins, const std::string& search_path,
                       bool lifts_timeouts) {
  for (bool is_last_try = false;; is_last_try = true) {
    try {
      return describe_remotely(source, origins, search_path, lifts_timeouts);
    } catch (StaleSource& stale) {
      if (is_last_try) {
        throw std::move(stale.cause);
      }
    }
  }
}

Shapes describe_postgres(const Source& source, std::span<const Origin> origins, const std::string& search_path,
                         bool lifts_timeouts) {
  auto& known = remembered_for(source).shapes;
  Shapes shapes;
  shapes.reserve(origins.size());
  std::unordered_map<std::string, size_t> position_of_missing;
  std::vector<const Origin*> missing;
  for (const Origin& origin : origins) {
    std::string key = key_of(origin, search_path);
    const auto found = known.find(key);
    shapes.push_back(found == known.end() ? nullptr : found->second);
    if (found == known.end() && position_of_missing.emplace(std::move(key), missing.size()).second) {
      missing.push_back(&origin);
    }
  }
  if (missing.empty()) {
    return shapes;
  }
  Shapes answers;
  for (Shape& shape : ask(source, missing, search_path, lifts_timeouts)) {
    answers.push_back(std::make_shared<const Shape>(std::move(shape)));
  }
  for (size_t i = 0; i < origins.size(); ++i) {
    if (shapes[i] == nullptr) {
      std::string key = key_of(origins[i], search_path);
      shapes[i] = answers[position_of_missing.at(key)];
      if (shapes[i]->exists) {
        known.emplace(std::move(key), shapes[i]);
      }
    }
  }
  return shapes;
}

}  // namespace

Shapes describe(const Source& source, std::span<const Origin> origins, const std::string& search_path,
                bool lifts_timeouts) {
  if (source.kind == SourceKind::postgres) {
    return describe_postgres(source, origins, search_path, lifts_timeouts);
  }
  Shapes shapes;
  for (const Origin& origin : origins) {
    shapes.push_back(std::make_shared<const Shape>(describe_locally(source, origin, search_path)));
  }
  return shapes;
}

void forget_shapes() { remembered.clear(); }

}  // namespace lu::fetch
