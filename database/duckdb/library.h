// libduckdb, loaded when a plan first needs it. The build needs neither it nor its header, so this
// declares the part of its C interface that windlass calls.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/status.h"

namespace windlass::database::duckdb {

// Each handle is a pointer to something that only the library knows.
using ConfigHandle = struct OpaqueConfig*;
using DatabaseHandle = struct OpaqueDatabase*;
using SessionHandle = struct OpaqueSession*;
using ScriptHandle = struct OpaqueScript*;
using StatementHandle = struct OpaqueStatement*;
using TypeHandle = struct OpaqueType*;
using ChunkHandle = struct OpaqueChunk*;
using VectorHandle = struct OpaqueVector*;
using AppenderHandle = struct OpaqueAppender*;

// Six words, all the library's own.
struct RawResult {
  std::uint64_t words[6] = {};
};

enum class TypeId : std::uint32_t {
  kBoolean = 1,
  kTinyInt,
  kSmallInt,
  kInteger,
  kBigInt,
  kUTinyInt,
  kUSmallInt,
  kUInteger,
  kUBigInt,
  kFloat = 10,
  kDouble,
  kTimestamp,
  kDate,
  kTime,
  kInterval,
  kHugeInt,
  kVarchar,
  kBlob,
  kDecimal,
  kTimestampS = 20,
  kTimestampMs,
  kTimestampNs,
  kEnum,
  kList,
  kStruct,
  kMap,
  kUuid,
  kUnion,
  kBit,
  kTimeTz = 30,
  kTimestampTz,
  kUHugeInt,
  kArray,
  kBigNum = 35,
  kNull,
  kTimeNs = 39,
  kGeometry,
  kVariant,
};

enum class StatementType : std::uint32_t {
  kSelect = 1,
  kCreate = 7,
  kTransaction = 10,
  kAttach = 25,
};

// A list or a map in a vector: where its elements lie in the vector beneath.
struct ListCell {
  std::uint64_t first;
  std::uint64_t size;
};

// How many rows a chunk holds at most, in every build that DuckDB's makers publish.
constexpr size_t kChunkRows = 2048;

// Each member is the C function of that name after `duckdb_`. An `int` result is 0 for success.
struct Library {
  using Count = std::uint64_t;

  // Converts to a pointer to any function.
  struct Symbol {
    void* address;
    template <typename Function>
    operator Function*() const {  // NOLINT(google-explicit-constructor)
      return reinterpret_cast<Function*>(address);
    }
  };
  Symbol Find(const char* name);

  void* handle = nullptr;
  std::string missing;  // a function that was not found

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define WL_DUCKDB(result, name, ...) result (*name)(__VA_ARGS__) = Find("duckdb_" #name)
  WL_DUCKDB(void, free, void*);
  WL_DUCKDB(int, create_config, ConfigHandle*);
  WL_DUCKDB(int, set_config, ConfigHandle, const char*, const char*);
  WL_DUCKDB(void, destroy_config, ConfigHandle*);
  WL_DUCKDB(int, open_ext, const char*, DatabaseHandle*, ConfigHandle, char**);
  WL_DUCKDB(void, close, DatabaseHandle*);
  WL_DUCKDB(int, connect, DatabaseHandle, SessionHandle*);
  WL_DUCKDB(void, disconnect, SessionHandle*);
  WL_DUCKDB(void, interrupt, SessionHandle);

  WL_DUCKDB(int, query, SessionHandle, const char*, RawResult*);
  WL_DUCKDB(Count, extract_statements, SessionHandle, const char*, ScriptHandle*);
  WL_DUCKDB(const char*, extract_statements_error, ScriptHandle);
  WL_DUCKDB(void, destroy_extracted, ScriptHandle*);
  WL_DUCKDB(int, prepare_extracted_statement, SessionHandle, ScriptHandle, Count, StatementHandle*);
  WL_DUCKDB(const char*, prepare_error, StatementHandle);
  WL_DUCKDB(void, destroy_prepare, StatementHandle*);
  WL_DUCKDB(Count, nparams, StatementHandle);
  WL_DUCKDB(StatementType, prepared_statement_type, StatementHandle);
  WL_DUCKDB(Count, prepared_statement_column_count, StatementHandle);
  WL_DUCKDB(char*, prepared_statement_column_name, StatementHandle, Count);
  WL_DUCKDB(TypeHandle, prepared_statement_column_logical_type, StatementHandle, Count);
  WL_DUCKDB(int, execute_prepared_streaming, StatementHandle, RawResult*);

  WL_DUCKDB(const char*, result_error, RawResult*);
  WL_DUCKDB(int, result_return_type, RawResult);
  WL_DUCKDB(Count, column_count, RawResult*);
  WL_DUCKDB(const char*, column_name, RawResult*, Count);
  WL_DUCKDB(TypeHandle, column_logical_type, RawResult*, Count);
  WL_DUCKDB(ChunkHandle, fetch_chunk, RawResult);
  WL_DUCKDB(void, destroy_result, RawResult*);

  WL_DUCKDB(TypeHandle, create_logical_type, TypeId);
  WL_DUCKDB(TypeHandle, create_list_type, TypeHandle);
  WL_DUCKDB(TypeHandle, create_map_type, TypeHandle, TypeHandle);
  WL_DUCKDB(TypeHandle, create_struct_type, TypeHandle*, const char**, Count);
  WL_DUCKDB(TypeHandle, create_union_type, TypeHandle*, const char**, Count);
  WL_DUCKDB(void, destroy_logical_type, TypeHandle*);
  WL_DUCKDB(TypeId, get_type_id, TypeHandle);
  WL_DUCKDB(char*, logical_type_get_alias, TypeHandle);
  WL_DUCKDB(std::uint8_t, decimal_width, TypeHandle);
  WL_DUCKDB(std::uint8_t, decimal_scale, TypeHandle);
  WL_DUCKDB(std::uint32_t, enum_dictionary_size, TypeHandle);
  WL_DUCKDB(char*, enum_dictionary_value, TypeHandle, Count);
  WL_DUCKDB(TypeHandle, list_type_child_type, TypeHandle);
  WL_DUCKDB(TypeHandle, array_type_child_type, TypeHandle);
  WL_DUCKDB(Count, array_type_array_size, TypeHandle);
  WL_DUCKDB(TypeHandle, map_type_key_type, TypeHandle);
  WL_DUCKDB(TypeHandle, map_type_value_type, TypeHandle);
  WL_DUCKDB(Count, struct_type_child_count, TypeHandle);
  WL_DUCKDB(char*, struct_type_child_name, TypeHandle, Count);
  WL_DUCKDB(TypeHandle, struct_type_child_type, TypeHandle, Count);

  WL_DUCKDB(ChunkHandle, create_data_chunk, TypeHandle*, Count);
  WL_DUCKDB(void, destroy_data_chunk, ChunkHandle*);
  WL_DUCKDB(Count, data_chunk_get_size, ChunkHandle);
  WL_DUCKDB(void, data_chunk_set_size, ChunkHandle, Count);
  WL_DUCKDB(VectorHandle, data_chunk_get_vector, ChunkHandle, Count);
  WL_DUCKDB(void*, vector_get_data, VectorHandle);
  WL_DUCKDB(std::uint64_t*, vector_get_validity, VectorHandle);
  WL_DUCKDB(void, vector_ensure_validity_writable, VectorHandle);
  WL_DUCKDB(void, unsafe_vector_assign_string_element_len, VectorHandle, Count, const char*, Count);
  WL_DUCKDB(VectorHandle, list_vector_get_child, VectorHandle);
  WL_DUCKDB(int, list_vector_reserve, VectorHandle, Count);
  WL_DUCKDB(int, list_vector_set_size, VectorHandle, Count);
  WL_DUCKDB(VectorHandle, array_vector_get_child, VectorHandle);
  WL_DUCKDB(VectorHandle, struct_vector_get_child, VectorHandle, Count);

  WL_DUCKDB(int, appender_create_query, SessionHandle, const char*, Count, TypeHandle*, const char*,
            const char**, AppenderHandle*);
  WL_DUCKDB(int, append_data_chunk, AppenderHandle, ChunkHandle);
  WL_DUCKDB(int, appender_flush, AppenderHandle);
  WL_DUCKDB(int, appender_clear, AppenderHandle);
  WL_DUCKDB(const char*, appender_error, AppenderHandle);
  WL_DUCKDB(int, appender_destroy, AppenderHandle*);
#undef WL_DUCKDB
};

// Loads the library, unless it is loaded. It stays until the program ends. Safe in any thread.
absl::Status LoadLibrary();

// Only after LoadLibrary has succeeded.
const Library& Api();

template <typename Handle, void (*Library::*kDestroy)(Handle*)>
struct Destroyer {
  using pointer = Handle;
  void operator()(Handle handle) const { (Api().*kDestroy)(&handle); }
};
template <typename Handle, void (*Library::*kDestroy)(Handle*)>
using Owned = std::unique_ptr<Handle, Destroyer<Handle, kDestroy>>;

using OwnedType = Owned<TypeHandle, &Library::destroy_logical_type>;
using OwnedChunk = Owned<ChunkHandle, &Library::destroy_data_chunk>;
using OwnedStatement = Owned<StatementHandle, &Library::destroy_prepare>;

// Copies and frees a string that the library has allocated. Null is empty.
std::string TakeString(char* text);

// The error for a message of the library, which may be null. Its Detail::kCode is "DUCKDB_" and
// the kind of error, such as "DUCKDB_CONSTRAINT".
absl::Status ErrorOf(const char* message);

}  // namespace windlass::database::duckdb
