// Tells secrets by the names that they are given, in a program's arguments and settings.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace windlass::plan {

// Whether it ends like `api_key`, `--password` or `GITHUB_TOKEN`.
bool NamesSecret(std::string_view name);

// Registers the passwords of URLs, and the values in `--token X`, `token=X` and
// `Authorization: Bearer X`.
void RegisterSecretArguments(std::span<const std::string> argv);

}  // namespace windlass::plan
