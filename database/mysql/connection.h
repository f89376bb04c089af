// MariaDB and MySQL as a warehouse or a source, over any transport.
#pragma once

#include <memory>

#include "database/mysql/transport.h"

namespace windlass::database::mysql {

// `transport` is open.
std::unique_ptr<Connection> MakeConnection(std::unique_ptr<Transport> transport);

}  // namespace windlass::database::mysql
