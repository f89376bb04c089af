// Rows in bulk through libmariadb.
#pragma once

#include <memory>

#include "database/mysql/native/client.h"

namespace windlass::database::mysql {

// As Transport::Insert.
std::unique_ptr<RowWriter> MakeInserter(Client& client, Insertion insertion);

}  // namespace windlass::database::mysql
