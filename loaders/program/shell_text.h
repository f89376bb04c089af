// What a `program` that is a string for the shell shows, outside its quotes and comments.
#pragma once

#include <string_view>

namespace windlass::loaders::programs {

struct ShellText {
  std::string_view commands;  // without the comments, spaces and semicolons at its end
  bool has_pipe = false;
};
ShellText ReadShellText(std::string_view text);

}  // namespace windlass::loaders::programs
