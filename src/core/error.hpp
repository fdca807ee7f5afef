#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace lu {

namespace sqlstate {
inline constexpr std::string_view success = "00000";
inline constexpr std::string_view warning = "01000";
inline constexpr std::string_view unable_to_connect = "08001";
inline constexpr std::string_view connection_failure = "08006";
inline constexpr std::string_view not_supported = "0A000";
inline constexpr std::string_view cardinality_violation = "21000";
inline constexpr std::string_view out_of_range = "22003";
inline constexpr std::string_view null_not_allowed = "22004";
inline constexpr std::string_view invalid_parameter = "22023";
inline constexpr std::string_view not_null_violation = "23502";
inline constexpr std::string_view foreign_key_violation = "23503";
inline constexpr std::string_view unique_violation = "23505";
inline constexpr std::string_view check_violation = "23514";
inline constexpr std::string_view exclusion_violation = "23P01";
inline constexpr std::string_view read_only = "25006";
inline constexpr std::string_view dependent_objects = "2BP01";
inline constexpr std::string_view password_required = "2F003";
inline constexpr std::string_view serialization_failure = "40001";
inline constexpr std::string_view deadlock = "40P01";
inline constexpr std::string_view insufficient_privilege = "42501";
inline constexpr std::string_view syntax_error = "42601";
inline constexpr std::string_view undefined_column = "42703";
inline constexpr std::string_view undefined_object = "42704";
inline constexpr std::string_view duplicate_object = "42710";
inline constexpr std::string_view datatype_mismatch = "42804";
inline constexpr std::string_view wrong_object_type = "42809";
inline constexpr std::string_view undefined_function = "42883";
inline constexpr std::string_view undefined_table = "42P01";
inline constexpr std::string_view invalid_definition = "42P17";
inline constexpr std::string_view limit_exceeded = "54000";
inline constexpr std::string_view wrong_state = "55000";
inline constexpr std::string_view lock_not_available = "55P03";
inline constexpr std::string_view query_canceled = "57014";
inline constexpr std::string_view wrapper_error = "HV000";
inline constexpr std::string_view no_data_found = "P0002";
inline constexpr std::string_view internal = "XX000";
}  // namespace sqlstate

// Why work that has failed may succeed if it starts again. pg::with_retries has the policy.
enum class Retry : std::uint8_t {
  no,
  stale_source,       // a kept connection was dead, or the source's tables are no longer as they were described
  concurrent_change,  // another transaction has changed a local row since the work looked at it
  new_plan,           // the work has learned that it must read more than it set out to
  // These are told by their SQLSTATE.
  deadlock,
  conflict,   // a unique value is in the way, which the next try looks out for
  lost_race,  // another transaction has just taken a unique value
};

// An error or a notice for the user, with the fields of a server message.
struct Error : std::exception {
  Error(std::string_view state, std::string text) : sqlstate(state), message(std::move(text)) {}

  Error with_detail(std::string text) && { return std::move(*this).with(&Error::detail, std::move(text)); }
  Error with_hint(std::string text) && { return std::move(*this).with(&Error::hint, std::move(text)); }
  Error with_context(std::string text) && { return std::move(*this).with(&Error::context, std::move(text)); }
  Error with_retry(Retry reason) && {
    retry = reason;
    return std::move(*this);
  }
  [[nodiscard]] const char* what() const noexcept override { return message.c_str(); }

  std::string sqlstate;
  std::string message;
  std::string detail;
  std::string hint;
  std::string context;
  // The object at fault, for clients that read these fields.
  std::string schema;
  std::string table;
  std::string column;
  std::string constraint;
  Retry retry = Retry::no;
  bool is_unreachable = false;  // a source or an environment could not be reached, or was lost

 private:
  Error with(std::string Error::*field, std::string text) && {
    this->*field = std::move(text);
    return std::move(*this);
  }
};

}  // namespace lu
