#include "pg/best_effort.hpp"

namespace lu::pg {

void try_or_warn(const std::string& warning, const std::string& hint, const std::function<void()>& work) {
  const auto warn = [&](const std::string& cause) {
    report(WARNING, Error(sqlstate::warning, warning).with_detail(cause).with_hint(hint));
  };
  try {
    subtransaction([&] {
      LocalSettings settings;
      settings.set("lock_timeout", "100ms");
      work();
      return Outcome::keep;
    });
  } catch (const CaughtError& error) {
    if (error.sqlstate() == sqlstate::query_canceled) {
      throw;
    }
    warn(error.to_error().message);
  } catch (const Error& error) {
    warn(error.message);
  }
}

}  // namespace lu::pg
