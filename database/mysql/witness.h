// The catalog of MariaDB and MySQL, which cannot tell what a transaction has done.
#pragma once

#include <memory>

#include "database/connection.h"
#include "database/witness.h"

namespace windlass::database::mysql {

std::unique_ptr<Witness> MakeWitness(Connection& connection);

}  // namespace windlass::database::mysql
