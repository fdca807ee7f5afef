#include "source/ask.hpp"

namespace lu::source {
namespace {

struct AnswerCollector : RowSink {
  void receive(size_t statement, rows::Fields row) override {
    Names& values = results[statement].emplace_back();
    for (const rows::Field& field : row) {
      values.push_back(field.length < 0 ? std::string() : std::string(field.data, field.length));
    }
  }

  std::vector<std::vector<Names>> results;
};

}  // namespace

std::vector<std::vector<Names>> ask(Snapshot& snapshot, std::span<const Statement> statements) {
  AnswerCollector collector;
  collector.results.resize(statements.size());
  std::vector<const Statement*> all;
  std::ranges::transform(statements, std::back_inserter(all), [](const Statement& one) { return &one; });
  if (!all.empty()) {
    snapshot.read(all, collector);
  }
  return std::move(collector.results);
}

}  // namespace lu::source
