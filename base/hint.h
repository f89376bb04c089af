// The commands that messages and pages offer for pasting into a shell.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace windlass {

// `text` as one word of a POSIX shell. It holds no backquote, so a message can put it between two.
std::string ShellWord(std::string_view text);

// Hint({"requeue", id}) gives "windlass requeue 'fact/daily orders' --plan /etc/shop.toml". Make
// every command that holds a name or a value with this, and put it between backquotes.
std::string Hint(const std::vector<std::string>& words);

// Adds the options to each command that `message` spells out between backquotes, such as
// `windlass run`. The log, the page and the alerts do this, so a fixed command needs no Hint.
std::string CompleteHints(std::string_view message);

// The words by which a pasted command finds this process's plan, such as {"--plan", FILE}. Set them
// before any thread starts.
void SetHintOptions(const std::vector<std::string>& words);

}  // namespace windlass
