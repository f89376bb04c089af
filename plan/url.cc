#include "plan/url.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <vector>

#include "base/secrets.h"
#include "base/status.h"
#include "sql/url.h"

namespace windlass::plan {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// The password of "scheme://user:password@host", even if it holds a `/`, `?` or `@` that should
// have been escaped.
std::string_view UserPassword(std::string_view url) {
  const size_t slashes = url.find("://");
  if (slashes == kNowhere) return {};
  const std::string_view rest = url.substr(slashes + 3);
  const size_t colon = rest.find_first_of(":/?");
  if (colon == kNowhere || rest[colon] != ':') return {};
  const size_t first_at = rest.find('@', colon);
  if (first_at == kNowhere) return {};
  // In "host:5432/db?user=a@b" the colon begins a port.
  const size_t port_end = rest.find_first_not_of("0123456789", colon + 1);
  if ((rest[port_end] == '/' || rest[port_end] == '?') && rest.find('=', port_end) < first_at) {
    return {};
  }
  const size_t at = rest.rfind('@', rest.find_first_of("/?", first_at));
  return rest.substr(colon + 1, at - colon - 1);
}

// The length of the ODBC value that `text` begins with. Inside braces, `}}` stands for `}`.
size_t OdbcValueLength(std::string_view text) {
  size_t at = 0;
  if (text.starts_with('{')) {
    at = text.find('}');
    while (at != kNowhere && text.substr(at).starts_with("}}")) at = text.find('}', at + 2);
  }
  return std::min(text.find(';', at), text.size());
}

std::string PercentDecoded(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2])) {
      result += absl::HexStringToBytes(ToAbsl(text.substr(i + 1, 2)));
      i += 2;
    } else {
      result += text[i];
    }
  }
  return result;
}

// The length of the password that `text`, a part of a URL's query, begins with. It takes in what
// follows an `&` that should have been escaped, which shows in that it is not spelt like a setting.
size_t QueryPasswordLength(std::string_view text) {
  size_t length = std::min(text.find('&'), text.size());
  for (size_t at = length; at < text.size();) {
    const size_t end = std::min(text.find('&', at + 1), text.size());
    const std::string piece = PercentDecoded(text.substr(at + 1, end - at - 1));
    const size_t name_end = piece.find_first_not_of("abcdefghijklmnopqrstuvwxyz_-");
    if (!piece.empty() && (name_end == 0 || name_end == kNowhere || piece[name_end] != '=')) {
      length = end;
    }
    at = end;
  }
  return length;
}

// Views into `url`, in order.
std::vector<std::string_view> Passwords(std::string_view url) {
  std::vector<std::string_view> found;
  const sql::Address address = sql::AddressOf(url);
  if (address == sql::Address::kFile) return found;
  const bool settings = address == sql::Address::kSettings;
  if (const std::string_view password = settings ? "" : UserPassword(url); !password.empty()) {
    found.push_back(password);
    url.remove_prefix(password.data() + password.size() - url.data());
  }
  for (size_t equals = url.find('='); equals != kNowhere; equals = url.find('=')) {
    const std::string name =
        absl::AsciiStrToLower(absl::StripAsciiWhitespace(PercentDecoded(url.substr(0, equals))));
    url = ToStd(absl::StripLeadingAsciiWhitespace(ToAbsl(url.substr(equals + 1))));
    const bool secret = name.ends_with("password") || name.ends_with("pwd") ||
                        name.ends_with("secret") || name.ends_with("token");
    const size_t length = settings ? OdbcValueLength(url) : secret ? QueryPasswordLength(url) : 0;
    if (secret && length > 0) found.push_back(url.substr(0, length));
    // A URL of no known kind may separate its settings in any way, so no value of it is skipped.
    url.remove_prefix(length);
  }
  return found;
}

}  // namespace

void RegisterPasswords(std::string_view url) {
  for (const std::string_view password : Passwords(url)) {
    RegisterSecret(password, "***");
    RegisterSecret(PercentDecoded(password), "***");
    // A driver cuts it where it holds an `&`, and may quote a piece as an unknown setting.
    if (password.find('&') != kNowhere) {
      for (const absl::string_view piece :
           absl::StrSplit(ToAbsl(password), absl::ByAnyChar("&="))) {
        RegisterSecret(ToStd(piece), "***");
        RegisterSecret(PercentDecoded(ToStd(piece)), "***");
      }
    }
    if (password.starts_with('{') && password.ends_with('}')) {
      const std::string_view inner = password.substr(1, password.size() - 2);
      RegisterSecret(absl::StrReplaceAll(ToAbsl(inner), {{"}}", "}"}}), "***");
    }
  }
}

std::string MaskPasswords(std::string_view url, std::string_view mask) {
  std::string result;
  for (const std::string_view password : Passwords(url)) {
    const bool variable = password.starts_with("${") && password.find('}') == password.size() - 1;
    const size_t begin = password.data() - url.data();
    result.append(url.substr(0, begin)).append(variable ? password : mask);
    url.remove_prefix(begin + password.size());
  }
  return result.append(url);
}

std::string WithoutLogin(const std::string& url) {
  const size_t slashes = url.find("://");
  if (slashes == std::string::npos || sql::AddressOf(url) != sql::Address::kServer) return url;
  const size_t at = url.rfind('@', url.find_first_of("/?", slashes + 3));
  return url.substr(at == std::string::npos ? slashes + 3 : at + 1);
}

}  // namespace windlass::plan
