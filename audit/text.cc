#include "audit/text.h"

#include <flatbuffers/util.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/take.h"

namespace windlass::audit {
namespace {

// Takes one character off `text`, or returns -1 and takes nothing.
int TakeCharacter(std::string_view& text) {
  std::array<char, 8> padded = {};
  text.copy(padded.data(), 4);
  const char* end = padded.data();
  const int character = flatbuffers::FromUTF8(&end);
  if (character >= 0) text.remove_prefix(static_cast<size_t>(end - padded.data()));
  return character;
}

// Includes the characters that reorder a line, since they can make it read as something else.
bool IsControl(int character) {
  return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
         (character >= 0x2028 && character <= 0x202e) ||
         (character >= 0x2066 && character <= 0x2069);
}

void AppendControl(std::string& out, int character, Escaping escaping) {
  const bool keeps_lines = escaping == Escaping::kLines || escaping == Escaping::kCsv;
  if ((keeps_lines && (character == '\n' || character == '\t')) ||
      (escaping == Escaping::kCsv && character == '\r')) {
    out += static_cast<char>(character);
  } else if (character == '\n' || character == '\t' || character == '\r') {
    out += character == '\n' ? "\\n" : character == '\t' ? "\\t" : "\\r";
  } else {
    out += fmt::format("\\u{:04x}", character);
  }
}

}  // namespace

std::string Escape(std::string_view text, Escaping escaping) {
  const bool terminal = escaping == Escaping::kLine || escaping == Escaping::kLines;
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const char byte = text[0];
    if (byte >= ' ' && byte <= '~') {
      if (escaping == Escaping::kJson && (byte == '"' || byte == '\\')) out += '\\';
      const auto special = [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; };
      const size_t plain = std::find_if(text.begin() + 1, text.end(), special) - text.begin();
      out += text.substr(0, plain);
      text.remove_prefix(plain);
      continue;
    }
    const std::string_view before = text;
    const int character = TakeCharacter(text);
    if (character < 0) {
      out += terminal ? fmt::format("\\x{:02x}", static_cast<unsigned char>(byte)) : "\ufffd";
      text.remove_prefix(1);
    } else if (!IsControl(character)) {
      out += before.substr(0, before.size() - text.size());
    } else if (escaping != Escaping::kLines || !before.starts_with("\r\n")) {
      AppendControl(out, character, escaping);
    }
  }
  return out;
}

size_t Width(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), [](char byte) { return (byte & 0x80) == 0; })) {
    return text.size();
  }
  // fmt pads by the width on a terminal, and no character is wider than its bytes.
  const size_t padded = fmt::formatted_size("{:{}}", text, text.size());
  return text.size() - (padded - text.size());
}

}  // namespace windlass::audit
