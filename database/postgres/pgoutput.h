// The messages of `pgoutput`, the plugin of PostgreSQL's logical decoding, in protocol version 1.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "database/mirror/change_stream.h"

namespace windlass::database::postgres {

// A place in the write-ahead log.
using Lsn = std::uint64_t;

// Reads the fields of a message in turn. Past its end it gives zeros, and is no longer ok.
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) {}

  std::string_view Bytes(size_t count);
  char Letter() { return static_cast<char>(Number(1)); }
  std::uint64_t Number(size_t bytes);  // highest byte first
  std::string_view Text();             // up to a NUL
  std::string_view rest() const { return rest_; }
  bool ok() const { return ok_; }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

// Turns the messages about rows into the changes of the tables that are followed. It ignores other
// tables: one that is not a part of a followed table at either end of the stream leaves no trace.
class Decoder {
 public:
  // As for ChangeStream::Read. The arguments outlive the decoder.
  Decoder(std::span<const Followed> tables, std::span<const size_t> key_widths,
          const ChangeStream::Take& take);

  // Takes a message of any type.
  absl::Status Decode(char type, Fields& fields);

 private:
  struct Relation {
    size_t table = 0;
    std::vector<int> places;  // for each column sent, its place in the followed table, or -1
    bool sufficient = false;  // it has every wanted column, and identifies rows by their key
  };
  struct Tuple {
    std::vector<Value> values;
    std::vector<std::string> bytes;
    std::vector<size_t> omitted;
  };

  void DescribeRelation(Fields& fields);
  absl::Status DecodeRow(char type, Fields& fields);
  absl::Status DecodeTruncate(Fields& fields);
  bool ReadTuple(Fields& fields, const Relation& relation, Tuple& tuple) const;

  std::span<const Followed> tables_;
  std::span<const size_t> key_widths_;
  const ChangeStream::Take& take_;
  std::map<std::uint64_t, Relation> relations_;  // by OID
  Tuple before_;
  Tuple after_;
};

}  // namespace windlass::database::postgres
