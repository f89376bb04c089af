#include "database/odbc/sockets.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <filesystem>

#include "database/value_text.h"

namespace windlass::database::odbc {
namespace {

// 0 for anything but a socket.
ino_t SocketInode(int descriptor) {
  struct stat facts {};
  return fstat(descriptor, &facts) == 0 && S_ISSOCK(facts.st_mode) ? facts.st_ino : 0;
}

}  // namespace

Sockets OpenSockets(const Sockets& before) {
  Sockets sockets;
  std::error_code error;  // without /proc, a frozen server is waited for
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end;
       entry.increment(error)) {
    const auto descriptor =
        static_cast<int>(ParseInteger(entry->path().filename().string()).value_or(-1));
    const ino_t inode = SocketInode(descriptor);
    const auto old = before.find(descriptor);
    if (inode != 0 && (old == before.end() || old->second != inode)) sockets[descriptor] = inode;
  }
  return sockets;
}

void ShutDown(const Sockets& sockets) {
  for (const auto& [descriptor, inode] : sockets) {
    if (SocketInode(descriptor) == inode) shutdown(descriptor, SHUT_RDWR);
  }
}

}  // namespace windlass::database::odbc
