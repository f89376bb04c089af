#include "sql/blocks.h"

#include <utility>

namespace windlass::sql {

void Blocks::Add(const Token& token) {
  if (token.Is("(")) ++parentheses_;
  if (token.Is(")")) --parentheses_;
  if (place_ == Place::kFirst) {
    place_ = token.IsAny({"create", "alter"}) ? Place::kBeforeKind : Place::kNoRoutine;
  } else if (place_ == Place::kBeforeKind) {
    BeforeKind(token);
  } else if (place_ == Place::kNoRoutine || last_.IsAny({".", "@"})) {
    // A qualified name or a variable is no keyword.
  } else if (place_ < Place::kStart) {
    InHead(token);
  } else if (token.Is(";")) {
    place_ = Place::kStart;
    until_ = after_first_word_ = false;
  } else if (place_ == Place::kCondition) {
    InCondition(token);
  } else if (place_ == Place::kRest) {
    InRest(token);
  } else if (place_ == Place::kStart ||
             (!last_.IsAny({"for", ",", "not", "sqlstate", "value"}) && !token.Is(","))) {
    AtStart(token);  // of a statement, or of the one that follows a handler's conditions
  }
  last_ = token;
}

void Blocks::BeforeKind(const Token& token) {
  if (last_.IsAny({"=", "@", "."}) || token.kind != Token::Kind::kWord ||
      token.IsAny({"or", "replace", "definer", "aggregate"})) {
    return;
  }
  function_ = token.Is("function");
  place_ = function_ || token.Is("procedure") ? Place::kParameters
           : token.Is("trigger")              ? Place::kTriggerHead
           : token.Is("event")                ? Place::kEventHead
                                              : Place::kNoRoutine;
}

void Blocks::InHead(const Token& token) {
  if (place_ == Place::kTriggerHead) {
    if (token.Is("row") && last_.Is("each")) place_ = Place::kTriggerOrder;
  } else if (place_ == Place::kTriggerOrder) {
    if (!token.IsAny({"follows", "precedes"}) && !last_.IsAny({"follows", "precedes"})) {
      AtStart(token);
    }
  } else if (place_ == Place::kEventHead) {
    if (token.Is("do") && !last_.IsAny({"event", "exists", "to"})) place_ = Place::kStart;
  } else if (place_ == Place::kParameters) {
    if (token.Is(")") && parentheses_ == 0) place_ = function_ ? Place::kReturns : Place::kOptions;
  } else if (place_ == Place::kReturns) {
    // A function's body holds a RETURN, so it is that statement or a block.
    if (token.IsAny({"return", "begin", "if", "case", "loop", "repeat", "while", "for"})) {
      AtStart(token);
    }
  } else if (!last_.Is("comment") &&
             !token.IsAny({"comment", "language", "sql", "not", "deterministic", "contains", "no",
                           "reads", "modifies", "data", "security", "definer", "invoker"})) {
    AtStart(token);
  }
}

void Blocks::AtStart(const Token& token) {
  if (token.IsAny({"begin", "loop", "repeat", "if", "case", "while", "for"})) ++depth_;
  if (token.Is("end")) --depth_;
  if (token.IsAny({"begin", "not", "atomic", "loop", "repeat", "else"})) {
    place_ = Place::kStart;
  } else if (token.IsAny({"if", "elseif", "case", "when", "while", "for"})) {
    place_ = Place::kCondition;
  } else {
    place_ = Place::kRest;
    after_first_word_ = true;
    until_ = token.Is("until");
  }
}

void Blocks::InCondition(const Token& token) {
  if (parentheses_ > 0) return;
  if (token.Is("case")) ++cases_;
  if (token.Is("end") && cases_ > 0) --cases_;
  if (token.IsAny({"then", "do"}) && cases_ == 0) place_ = Place::kStart;
}

void Blocks::InRest(const Token& token) {
  if (std::exchange(after_first_word_, false) && token.Is(":")) place_ = Place::kStart;
  if (token.Is("for") && last_.Is("handler")) place_ = Place::kHandler;
  if (until_ && token.Is("repeat") && last_.Is("end")) --depth_;
}

}  // namespace windlass::sql
