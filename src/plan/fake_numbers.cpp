#include "plan/fake_numbers.hpp"

#include <arpa/inet.h>

#include "plan/symbols.hpp"

// NOLINTBEGIN(readability-magic-numbers): the formats' own
namespace lu::plan {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";

bool is_digit_symbol(const Symbol& symbol) { return symbol.size == digit_count; }

// By Luhn's rule, for the digits before it.
int card_check_digit(std::span<const Symbol> digits) {
  int sum = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    const int term = digits[i].value * ((digits.size() - i) % 2 == 1 ? 2 : 1);
    sum += term / 10 + term % 10;
  }
  return (10 - sum % 10) % 10;
}

// How many leading digits an application needs to tell the card's network.
size_t network_digits(std::span<const Symbol> digits) {
  const int start = digits[0].value * 10 + digits[1].value;
  if (start / 10 == 4) {
    return 1;
  }
  return start / 10 == 5 || start == 34 || start == 37 ? 2 : 4;
}

void mask_card_digits(std::span<Symbol> digits, const KeyedHash& hash) {
  const std::span<Symbol> body = digits.first(digits.size() - 1);
  const int error = (digits.back().value + 10 - card_check_digit(body)) % 10;
  const size_t kept = error == 0 ? network_digits(digits) : 1;
  const std::string network = join(digits.first(kept), "", [](const Symbol& digit) { return cat(digit.value); });
  derange(body.subspan(kept), cat("card", error, network, ' '), hash);
  digits.back().value = card_check_digit(body);
}

int iban_check_digits(std::span<const Symbol> iban) {
  int rest = 0;
  for (const std::span<const Symbol> part : {iban.subspan(4), iban.first(2)}) {
    for (const Symbol& symbol : part) {
      rest = (is_digit_symbol(symbol) ? rest * 10 + symbol.value : rest * 100 + 10 + symbol.value) % 97;
    }
  }
  return 98 - rest * 100 % 97;
}

struct IpAddress {
  [[nodiscard]] size_t width() const { return family == AF_INET ? 32 : 128; }

  [[nodiscard]] std::string text() const {
    std::array<char, INET6_ADDRSTRLEN> buffer{};
    return cat(inet_ntop(family, bytes.data(), buffer.data(), buffer.size()), suffix);
  }

  // These bits, four to a symbol, of which the first may have fewer. A symbol's place is that of its last bit.
  [[nodiscard]] std::vector<Symbol> symbols(size_t from, size_t to) const {
    std::vector<Symbol> found;
    for (size_t bit = from; bit < to; ++bit) {
      if (bit == from || (to - bit) % 4 == 0) {
        found.push_back({bit, 1, 0});
      }
      Symbol& last = found.back();
      last = {bit, last.size * 2, last.value * 2 + (bytes.at(bit / 8) >> (7 - bit % 8) & 1)};
    }
    return found;
  }

  void put(std::span<const Symbol> changed) {
    for (const Symbol& symbol : changed) {
      size_t bit = symbol.place;
      for (int weight = 1; weight < symbol.size; weight *= 2, --bit) {
        const unsigned int flag = 0x80U >> (bit % 8);
        unsigned char& byte = bytes.at(bit / 8);
        byte = (symbol.value & weight) == 0 ? byte & ~flag : byte | flag;
      }
    }
  }

  int family = AF_INET;
  std::array<unsigned char, 16> bytes{};
  size_t prefix = 0;
  std::string_view suffix{};  // such as "/24", or empty
};

std::optional<IpAddress> parse_ip(std::string_view text) {
  const std::string host(text.substr(0, text.find('/')));
  IpAddress address{.family = host.find(':') == std::string::npos ? AF_INET : AF_INET6,
                    .suffix = text.substr(host.size())};
  const std::string_view suffix = address.suffix;
  if (inet_pton(address.family, host.c_str(), address.bytes.data()) != 1 || suffix.size() == 1 || suffix.size() > 4 ||
      suffix.find_first_not_of("0123456789", 1) != std::string_view::npos) {
    return std::nullopt;
  }
  address.prefix = suffix.empty() ? address.width() : std::stoul(std::string(suffix.substr(1)));
  return address.prefix <= address.width() ? std::optional(address) : std::nullopt;
}

std::string permuted_ip(IpAddress address, const KeyedHash& hash) {
  std::vector<Symbol> network = address.symbols(0, address.prefix);
  std::vector<Symbol> host = address.symbols(address.prefix, address.width());
  const std::string format = cat("ip", address.width(), '/', address.prefix, ' ');
  derange(network, format, hash);
  address.put(network);
  const auto is_zero = [&] { return std::ranges::all_of(host, [](const Symbol& part) { return part.value == 0; }); };
  if (!is_zero()) {
    const std::string host_format =
        format + join(network, "", [](const Symbol& part) { return hex_digits[part.value]; });
    do {
      derange(host, host_format, hash);
    } while (is_zero());
    address.put(host);
  }
  return address.text();
}

// For a value that is no address, or whose result is too long. Only IPv6 has the bits to keep those distinct.
std::string made_up_ip(Random& random, Room room, bool prefers_v6) {
  IpAddress address{.family = (prefers_v6 || room.is_unique) && room.length >= shortest_unique_ip ? AF_INET6 : AF_INET};
  const size_t count = address.family == AF_INET ? 4 : std::min<size_t>(room.length / 5 * 2, address.bytes.size());
  const std::uint64_t limit = room.length >= 15 ? 255 : room.length >= 11 ? 99 : 9;
  for (size_t i = 0; i < count; ++i) {
    address.bytes.at(i) = 1 + random.below(limit);
  }
  if (address.family == AF_INET6 && count < address.bytes.size()) {
    std::swap(address.bytes.at(count - 1), address.bytes.back());
    std::swap(address.bytes.at(count - 2), address.bytes.at(address.bytes.size() - 2));
  }
  return address.text().substr(0, room.length);
}

// The 32 digits in lower case, or nothing if the text is no UUID. In mixed case its spelling could not be kept.
std::string uuid_digits(std::string_view text) {
  std::string digits;
  bool has_lower = false;
  bool has_upper = false;
  for (const char c : text) {
    const bool is_lower = c >= 'a' && c <= 'f';
    const bool is_upper = c >= 'A' && c <= 'F';
    has_lower = has_lower || is_lower;
    has_upper = has_upper || is_upper;
    if (is_lower || is_upper || (c >= '0' && c <= '9')) {
      digits += is_upper ? static_cast<char>(c - 'A' + 'a') : c;
    } else if (c != '-' && c != '{' && c != '}') {
      return {};
    }
  }
  return digits.size() == 32 && !(has_lower && has_upper) ? digits : "";
}

std::string made_up_uuid(Random& random, std::string_view pattern) {
  const std::string_view alphabet =
      pattern.find_first_of("ABCDEF") == std::string::npos ? hex_digits : "0123456789ABCDEF";
  std::string uuid(pattern);
  std::uint64_t bits = 0;
  int count = 0;
  for (char& c : uuid) {
    if (c != '-' && c != '{' && c != '}') {
      bits = count % 16 == 0 ? random.next() : bits >> 4U;
      c = alphabet[count == 12 ? 4 : count == 16 ? 8 + bits % 4 : bits % 16];
      ++count;
    }
  }
  return uuid;
}

}  // namespace

std::string fake_card(std::string_view raw, const KeyedHash& hash, FirstCharacter first_character) {
  SplitText split = split_text(raw, Replace::letters_and_digits, first_character);
  const std::span<Symbol> symbols = split.symbols;
  const size_t digits = std::stable_partition(symbols.begin(), symbols.end(), is_digit_symbol) - symbols.begin();
  if (digits >= shortest_card) {
    mask_card_digits(symbols.first(digits), hash);
  }
  derange(symbols.subspan(digits >= shortest_card ? digits : 0), split.format, hash);
  return joined(std::move(split));
}

std::string fake_iban(std::string_view raw, const KeyedHash& hash, FirstCharacter first_character) {
  SplitText split = split_text(raw, Replace::letters_and_digits, first_character);
  const std::span<Symbol> iban = split.symbols;
  std::erase_if(split.format, [](char c) { return c == ' ' || c == '-'; });
  if (iban.size() < 15 || !split.format.starts_with("aa00")) {
    derange(iban, split.format, hash);
    return joined(std::move(split));
  }
  const int error = iban[2].value * 10 + iban[3].value - iban_check_digits(iban);
  derange(iban.subspan(4), cat("iban", iban[0].value, ' ', iban[1].value, ' ', error, split.format), hash);
  const int check = iban_check_digits(iban);
  iban[2].value = check / 10;
  iban[3].value = check % 10;
  return joined(std::move(split));
}

std::string fake_ip(std::string_view raw, Room room, const KeyedHash& hash) {
  const std::optional<IpAddress> address = parse_ip(raw);
  // Two spellings of one address are distinct texts.
  if (address && (!room.is_unique || address->text() == raw)) {
    if (std::string result = permuted_ip(*address, hash); result.size() <= room.length) {
      return result;
    }
  }
  Random random(hash(cat("no ip", raw)));
  std::string result;
  do {
    result = made_up_ip(random, room, address && address->family == AF_INET6);
  } while (result == raw);
  return result;
}

std::string fake_uuid(std::string_view raw, Room room, const KeyedHash& hash) {
  const std::string digits = uuid_digits(raw);
  Random random(hash(digits.empty() ? cat("no uuid", raw) : cat("uuid", digits)));
  const std::string_view usual =
      room.length < 36 ? "00000000000000000000000000000000" : "00000000-0000-0000-0000-000000000000";
  std::string result;
  do {
    result = made_up_uuid(random, digits.empty() ? usual : raw).substr(0, room.length);
  } while (is_same_ignoring_case(result, raw));
  return result;
}

}  // namespace lu::plan
// NOLINTEND(readability-magic-numbers)
