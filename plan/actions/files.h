// The actions that load files, each file once. They differ only in the files' format.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "plan/traits.h"

namespace windlass::plan {

struct Key;      // plan/keys.h
struct Reading;  // plan/section.h
class Section;

struct Files {
  std::string format;   // the key that chose the action, such as "csv"
  std::string pattern;  // as written; relative to Plan::folder
  Destination into;
  // The format's own keys, with their defaults. A single value is a list of one.
  std::map<std::string, std::vector<std::string>> options;

  static ActionKind Kind();
  Traits traits() const;
  void Describe(Description& text) const;
};

// The rest is also for an action that gets its file another way.

// Lets the formats' options, and `bad_rows`, stand beside the key `also` too. The text must last.
void AddFormatKeys(std::vector<Key>& keys, std::string_view also);
// Reads `files.into`, and the options of `files.format`. One of another format is a mistake.
void ReadFormatOptions(Section& section, Reading& reading, Files& files);
void DescribeFormatOptions(Description& text, const Files& files);

}  // namespace windlass::plan
