#include "sql/effects/catalog.h"

#include <absl/strings/ascii.h>

#include <algorithm>

namespace windlass::sql {

Relation& Catalog::Add(std::string schema, std::string name) {
  std::string key = absl::AsciiStrToLower(name);
  return relations_
      .emplace(std::move(key), Relation{.schema = std::move(schema), .name = std::move(name)})
      ->second;
}

void Catalog::AddRoutine(std::string_view name, Code code) {
  routines_[absl::AsciiStrToLower(ToAbsl(name))].push_back(std::move(code));
}

std::string Catalog::Fold(const std::string& part, bool quoted) const {
  const bool lower = letter_case == Case::kIgnored || (letter_case == Case::kBareLower && !quoted);
  std::string folded = lower ? absl::AsciiStrToLower(part) : part;
  if (folded.size() <= longest_name) return folded;
  size_t length = longest_name;
  while (length > 0 && (static_cast<unsigned char>(folded[length]) & 0xc0) == 0x80) --length;
  return folded.substr(0, length);
}

const Relation* Catalog::Find(const TableName& name, const std::vector<std::string>& among) const {
  const std::string folded = Fold(name.name, name.name_quoted);
  const auto [first, last] = relations_.equal_range(absl::AsciiStrToLower(folded));
  const auto in = [&, first = first, last = last](const std::string& schema) -> const Relation* {
    const auto found = std::find_if(first, last, [&](const auto& entry) {
      return Fold(entry.second.schema, true) == schema && Fold(entry.second.name, true) == folded;
    });
    return found == last ? nullptr : &found->second;
  };
  const std::string named = Fold(name.schema, name.schema_quoted);
  if (!named.empty() && named != own_name) return in(named);
  for (const std::string& schema : among) {
    if (const Relation* found = in(schema)) return found;
  }
  return nullptr;
}

const Relation* Catalog::FindWritten(const TableName& name) const {
  if (const Relation* exact = Find(name, path)) return exact;
  const Relation* only = nullptr;
  const auto [first, last] = relations_.equal_range(absl::AsciiStrToLower(name.name));
  for (auto entry = first; entry != last; ++entry) {
    const std::string& schema = entry->second.schema;
    if (name.schema.empty() ? std::ranges::count(path, schema) == 0
                            : absl::AsciiStrToLower(schema) != absl::AsciiStrToLower(name.schema)) {
      continue;
    }
    if (only != nullptr) return nullptr;
    only = &entry->second;
  }
  return only;
}

const std::vector<Code>& Catalog::Routines(std::string_view name) const {
  static const std::vector<Code> kNone;
  if (routines_.empty()) return kNone;
  const auto found = routines_.find(absl::AsciiStrToLower(ToAbsl(name)));
  return found == routines_.end() ? kNone : found->second;
}

std::string Catalog::NameOf(const std::string& schema, const std::string& name) const {
  const auto written = [this](const std::string& part) {
    const bool plain =
        !part.empty() && !absl::ascii_isdigit(part[0]) && std::ranges::all_of(part, [this](char c) {
          return absl::ascii_isupper(c)
                     ? letter_case == Case::kKept
                     : absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c);
        });
    return plain ? part : QuoteWith(dialect_->syntax().name_quote, part);
  };
  bool bare = schema.empty() || schema == own_name || (!path.empty() && schema == path.front());
  if (!bare) {
    const Relation* visible = Find({.name = name, .name_quoted = true}, path);
    bare = visible != nullptr && Fold(visible->schema, true) == schema;
  }
  return bare ? written(name) : written(schema) + "." + written(name);
}

std::string Catalog::NameOf(const Relation& relation) const {
  return NameOf(Fold(relation.schema, true), Fold(relation.name, true));
}

}  // namespace windlass::sql
