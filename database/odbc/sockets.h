// Finds the sockets that an ODBC driver has opened. ODBC itself has no call that ends a wait for a
// server that has frozen, and shutting the socket down does.
#pragma once

#include <sys/types.h>

#include <map>

namespace windlass::database::odbc {

// Inodes, by descriptor.
using Sockets = std::map<int, ino_t>;

// This process's sockets, apart from those of `before`.
Sockets OpenSockets(const Sockets& before = {});

// Shuts down those that are still open.
void ShutDown(const Sockets& sockets);

}  // namespace windlass::database::odbc
