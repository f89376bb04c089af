// The templates, which are built into the program. Only for the files of this folder.
#pragma once

#include <kainjow/mustache.hpp>
#include <string>
#include <string_view>

#include "base/status.h"

namespace windlass::audit::html {

using Data = kainjow::mustache::data;
using Object = kainjow::mustache::object;
using List = kainjow::mustache::list;

// Fills in templates/<name>.html. An empty string counts as false. A name that the template uses
// and `values` lacks is an error, where Mustache alone would leave a blank.
absl::StatusOr<std::string> Render(std::string_view name, const Data& values);

// The text of a file of templates/.
const std::string& Embedded(std::string_view file);

// A message as a list of {text, code}, split at its backquotes.
List Prose(std::string_view message);

// For a section that holds prose.html: false if the message is empty, else {parts: Prose}.
Data Remark(std::string_view message);

}  // namespace windlass::audit::html
