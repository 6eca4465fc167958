/* Splits the text of a value into tokens, so that a generated token can be distinguished from the
 * adjacent text. A token points into the text from which it was read. */
#pragma once

#include "base/base.h"

typedef enum : uint8_t {
    VALUE_TOKEN_SYMBOL,
    VALUE_TOKEN_WORD,
    VALUE_TOKEN_UUID,
    VALUE_TOKEN_NUMBER,
    VALUE_TOKEN_TIME
} ValueTokenKind;

typedef struct {
    ValueTokenKind kind;
    const char *start, *end;
    double numeric_value; /* the value of a number, or a time in seconds */
    bool is_integer;      /* `numeric_value` was written without a fraction. */
} ValueToken;

/* Returns the first token of `text`, which must not be empty. */
ValueToken value_token_read(const char *text);

/* Returns the first token of `text` from an application. Unlike value_token_read(), reads an
 * encoded token of any length as one token, whichever symbols it contains, and reads a recent Unix
 * timestamp as a time. */
ValueToken value_token_read_lenient(const char *text);
uint64_t value_token_hash(const ValueToken *token);
