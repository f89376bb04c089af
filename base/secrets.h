// Keeps passwords and values from the environment out of the journal, the log and the pages.
#pragma once

#include <string>
#include <string_view>

namespace windlass {

// From now on, in the whole process, Redact writes `label` (such as "${TOKEN}" or "***") in place
// of `value`. Thread-safe.
void RegisterSecret(std::string_view value, std::string_view label);

// Call it once on all text from outside (a database's words, a row, a command's output) before
// that text is cut, quoted or stored. A secret of under four bytes is replaced only as a whole
// word, so that the value "1" spares "SQLSTATE 42P01". Thread-safe.
std::string Redact(std::string_view text);

// Cuts `text` to about `limit` bytes, between characters, and says so where it did.
std::string Shorten(std::string_view text, size_t limit);

}  // namespace windlass
