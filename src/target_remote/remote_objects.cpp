#include "target_remote/remote_objects.hpp"

namespace lu::target_remote {
namespace {

constexpr size_t max_objects_of_several_entities = 1000;
constexpr size_t object_bytes_per_round_trip = size_t{8} << 20U;

std::string oid_sql(Oid oid) { return cat("'", oid, "'::pg_catalog.oid"); }

class RemoteObjects final : public rows::ObjectTarget {
 public:
  explicit RemoteObjects(Session& session) : session_(session) {}

  // Tasks take turns from here on. The key of the lock is the OID of pg_largeobject, twice.
  rows::LargeObjects find(std::span<const Oid> oids) override {
    const Results results = session_.run(
        {{cat("SELECT pg_catalog.pg_advisory_xact_lock(", LargeObjectRelationId, ", ", LargeObjectRelationId, ")")},
         {rows::describe_objects_sql(), rows::describe_objects_parameters(oids, oids)}});
    std::vector<Names> answer(PQntuples(results.back().get()));
    for (int row = 0; row < std::ssize(answer); ++row) {
      for (int column = 0; column < PQnfields(results.back().get()); ++column) {
        answer[row].emplace_back(text_at(results.back(), row, column));
      }
    }
    return rows::parse_objects(answer);
  }

  [[nodiscard]] bool is_copy(const rows::LargeObject& object) const override { return object.comment == mark_; }

  void create(Oid oid) override { queue({cat("SELECT pg_catalog.lo_create(", oid_sql(oid), ")")}); }

  // 131072 opens it for writing.
  void clear(Oid oid) override {
    queue({cat("SELECT pg_catalog.lo_truncate64(file, 0), pg_catalog.lo_close(file) FROM pg_catalog.lo_open(",
               oid_sql(oid), ", 131072) file")});
  }

  void mark(Oid oid) override { queue({cat("COMMENT ON LARGE OBJECT ", oid, " IS ", sql_literal(mark_))}); }

  void write(Oid oid, int64 offset, std::string_view bytes) override {
    std::string digits(bytes.size() * 2, '0');
    hex_encode(bytes.data(), bytes.size(), digits.data());
    queue({cat("SELECT pg_catalog.lo_put(", oid_sql(oid), ", ", offset, ", pg_catalog.decode($1, 'hex'))"),
           {std::move(digits)}});
  }

  void remove(Oid oid) override { queue({cat("SELECT pg_catalog.lo_unlink(", oid_sql(oid), ")")}); }

  void flush() {
    if (!waiting_.empty()) {
      session_.write(std::exchange(waiting_, {}));
    }
    waiting_bytes_ = 0;
  }

 private:
  void queue(Command command) {
    waiting_bytes_ += command.sql.size() + (command.parameters.empty() ? 0 : command.parameters.front().size());
    waiting_.push_back(std::move(command));
    if (waiting_bytes_ >= object_bytes_per_round_trip) {
      flush();
    }
  }

  Session& session_;
  std::string mark_ = task_copy_mark();
  std::vector<Command> waiting_;
  size_t waiting_bytes_ = 0;
};

}  // namespace

void copy_objects_there(Session& session, const rows::EntityObjects& objects) {
  const std::vector<Oid> oids = objects.all();
  if (oids.empty()) {
    return;
  }
  if (oids.size() > max_objects_of_several_entities && objects.named.size() > 1 &&
      objects.source->describe(oids, {}).size() > max_objects_of_several_entities) {
    throw Error(sqlstate::limit_exceeded, "the entities have too many large objects for one transaction");
  }
  RemoteObjects target(session);
  rows::copy_objects(*objects.source, target, oids);
  target.flush();
}

}  // namespace lu::target_remote
