// Follows the nested blocks in the body of a procedure, function, trigger or event, to tell which
// semicolons belong to that body. For dialects with Bodies::kBlocks.
#pragma once

#include <cstdint>

#include "sql/scanner.h"

namespace windlass::sql {

// BEGIN and END may also be columns, and IF, CASE and REPEAT may be expressions. So a word opens or
// closes a block only where a statement starts.
class Blocks {
 public:
  // Takes the tokens of one statement, in order.
  void Add(const Token& token);

  // Whether the statement defines something that has a body.
  bool in_routine() const { return place_ > Place::kNoRoutine; }
  // Whether a block has begun and not yet ended.
  bool open() const { return depth_ > 0; }

 private:
  enum class Place : std::uint8_t {
    kFirst,
    kBeforeKind,  // CREATE OR REPLACE DEFINER = …
    kNoRoutine,
    kTriggerHead,   // up to EACH ROW
    kTriggerOrder,  // FOLLOWS other
    kEventHead,     // up to DO
    kParameters,    // up to their closing parenthesis
    kReturns,       // a function's type and options
    kOptions,       // a procedure's options, such as READS SQL DATA
    kStart,         // of a statement in the body
    kCondition,     // up to THEN or DO
    kHandler,       // the conditions after HANDLER FOR
    kRest,          // of a statement, up to its semicolon
  };

  void BeforeKind(const Token& token);
  void InHead(const Token& token);
  void AtStart(const Token& token);
  void InCondition(const Token& token);
  void InRest(const Token& token);

  Place place_ = Place::kFirst;
  Token last_;
  bool function_ = false;
  bool after_first_word_ = false;  // of a statement in the body; it is a label if a colon follows
  bool until_ = false;             // in the condition that ends a REPEAT
  int depth_ = 0;
  int parentheses_ = 0;
  int cases_ = 0;  // CASE expressions that are open in a condition
};

}  // namespace windlass::sql
