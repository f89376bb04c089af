// The passwords in a database's URL.
#pragma once

#include <string>
#include <string_view>

namespace windlass::plan {

// Registers each password as a secret, both as written and decoded.
void RegisterPasswords(std::string_view url);

// `url` with `mask` in place of each password, but for one that is just a ${VAR}.
std::string MaskPasswords(std::string_view url, std::string_view mask = "***");

// A server's URL without its user and password; any other as it is. It is for comparing only.
std::string WithoutLogin(const std::string& url);

}  // namespace windlass::plan
