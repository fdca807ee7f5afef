#include "source_mysql/driver.hpp"

#include "source/address.hpp"

namespace lu::source_mysql {

const source::Driver driver{[](source::Server&) { return false; }, nullptr, nullptr,
                            [](const std::string&) { return std::unique_ptr<source::Address>(); }};

}  // namespace lu::source_mysql
