// What the English name of a field says about its values.
//
// The end of a name decides: `billing_email` holds an email address, and `email_template` does not.
#include "infer/personal.hpp"

#include "infer/words.hpp"
#include "plan/column_names.hpp"

namespace lu::infer {
namespace {

// The words of each ending are joined.
std::optional<Personal> kind_of_ending(const std::string& ending) {
  static const std::vector<std::pair<Personal, WordList>> endings{
      {Personal::none, WordList("macaddress hardwareaddress webaddress memoryaddress contractaddress pagetoken "
                                "locktoken nexttoken synctoken publickey")},
      {Personal::email, WordList("email mail emailaddress emailaddr mailaddress")},
      {Personal::phone, WordList("phone telephone tel mobile cell cellphone mobilephone fax msisdn phonenumber "
                                 "homephone workphone contactnumber whatsapp")},
      {Personal::first_name, WordList("firstname givenname forename middlename fname namefirst")},
      {Personal::last_name, WordList("lastname surname familyname maidenname lname namelast")},
      {Personal::full_name, WordList("fullname realname legalname cardholder accountholder nameoncard")},
      {Personal::username, WordList("username login loginname nickname screenname")},
      {Personal::street, WordList("address addr street streetaddress streetname addressline")},
      {Personal::city, WordList("city town birthplace placeofbirth")},
      {Personal::postcode, WordList("zip zipcode postcode postalcode")},
      {Personal::birth_date, WordList("dob birthdate birthday dateofbirth born bornon bornat birth")},
      {Personal::ip, WordList("ip ipaddress ipaddr ipv remoteaddr remoteaddress")},
      {Personal::card, WordList("cardnumber cardno cardnum creditcard ccnumber ccnum pan")},
      {Personal::iban, WordList("iban")},
      {Personal::account, WordList("accountnumber accountno acctno bankaccount routingnumber sortcode ssn "
                                   "socialsecuritynumber taxid taxnumber vatnumber nationalid passport "
                                   "licensenumber licencenumber driverslicense insurancenumber cvv cvc")},
      {Personal::password_hash, WordList("password passwd pwd pw passphrase passhash passwordhash pwhash")},
      {Personal::secret, WordList("token secret salt apikey accesskey secretkey privatekey sessionkey authkey "
                                  "encryptionkey signingkey licensekey otp backupcode recoverycode resetcode "
                                  "verificationcode confirmationcode credential jwt rememberdigest resetdigest "
                                  "activationdigest secretanswer securityanswer")}};
  const auto found = std::ranges::find_if(endings, [&](const auto& list) { return list.second.has_noun(ending); });
  return found == endings.end() ? std::nullopt : std::optional(found->first);
}

// It may follow a name without changing what the field holds.
bool is_neutral(const std::string& word) {
  static const WordList neutral(
      "number num no nr value line raw normalized lower canonical list primary secondary "
      "home work old new hash digest encrypted ciphertext crypt key");
  return is_digit(word.front()) || neutral.has_noun(word);
}

bool is_person(const std::string& word) {
  static const WordList persons(
      "user customer client person employee staff member contact patient student teacher author owner manager guest "
      "passenger driver buyer recipient sender subscriber applicant candidate holder payer payee beneficiary billing "
      "shipping profile spouse guardian attendee lead");
  return persons.has_noun(word);
}

Personal kind_of_words(std::span<const std::string> words) {
  for (; !words.empty(); words = words.first(words.size() - 1)) {
    for (size_t first = 0; first < words.size(); ++first) {
      if (const std::optional<Personal> kind = kind_of_ending(join(words.subspan(first), ""))) {
        return *kind;
      }
    }
    if (words.size() > 1 && words.back() == "name" && is_person(words[words.size() - 2])) {
      return Personal::full_name;
    }
    if (!is_neutral(words.back())) {
      break;
    }
  }
  return Personal::none;
}

}  // namespace

Personal kind_by_name(std::string_view owner, std::string_view name) {
  static const WordList flags("is has use uses show hide allow notify send require requires");
  static const WordList needing_owner("name displayname first last");
  Names words = plan::words_of(name);
  if (words.empty() || flags.has(words.front())) {
    return Personal::none;
  }
  // `name` in `users`, `number` in `phones`.
  if (needing_owner.has(join(words, "")) || std::ranges::all_of(words, is_neutral)) {
    std::erase(words, "display");
    const Names before = plan::words_of(owner);
    if (words == Names{"name"} && !before.empty() && is_person(before.back())) {  // the name of a User is no user name
      return Personal::full_name;
    }
    words.insert(words.begin(), before.begin(), before.end());
  }
  return kind_of_words(words);
}

bool is_technical_name(std::string_view name) {
  static const WordList technical(
      "id uuid guid uid cuid version release sku isbn ean upc gtin barcode tracking sha md checksum commit revision "
      "etag fingerprint digest hash slug path filename file blurhash oid");
  const Names words = plan::words_of(name);
  return std::ranges::any_of(words, [](const std::string& word) { return technical.has_noun(word); });
}

bool is_common_field_name(std::string_view name) {
  static const WordList common(
      "name first last full display id type kind status data info detail meta metadata payload body text note comment "
      "message description title subject content item entry event request response header param setting preference "
      "account card bank payment order company country state code date time at by from to cc bcc before after change "
      "auth session device emergency backup alt other extra personal private");
  const Names words = plan::words_of(name);
  const auto is_common = [](const std::string& word) {
    return common.has_noun(word) || (is_neutral(word) && !is_digit(word.front())) || is_person(word) ||
           kind_of_ending(word).has_value();
  };
  return !words.empty() && (kind_of_ending(join(words, "")).has_value() || std::ranges::all_of(words, is_common));
}

}  // namespace lu::infer
