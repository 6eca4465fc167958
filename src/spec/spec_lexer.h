/* Splits spec text into tokens. The lexer has no state and returns errors as tokens. */
#pragma once

#include "base/source_file.h"

typedef enum : uint8_t {
    SPEC_DIALECT_FULL,
    SPEC_DIALECT_CLASSIC,        /* isolationtester's keywords and error messages */
    SPEC_DIALECT_CLASSIC_STRICT, /* also isolationtester's rule that any } ends a block */
} SpecDialect;

typedef enum : uint8_t {
    SPEC_TOKEN_END,
    SPEC_TOKEN_WORD,
    SPEC_TOKEN_QUOTED,
    SPEC_TOKEN_NUMBER, /* starts with a digit or a sign: 3, -1, 1.2, 40P01 */
    SPEC_TOKEN_BLOCK,  /* SQL, a command or a request body in braces */
    SPEC_TOKEN_SYMBOL,
    SPEC_TOKEN_ERROR, /* `text` is the message, which the parser reports on reaching the token */
} SpecTokenKind;

typedef struct {
    SpecTokenKind kind;
    const char *text; /* without quotes or braces; owned by the lexer's string chunk */
    SourcePosition position;
    const char *end;
} SpecToken;

/* Returns the token at or after `start_position`, with its text stored in `strings`. If
 * `is_raw_block` is true, braces in a block nest and quotes have no effect. */
SpecToken spec_lexer_read_token(SourcePosition start_position, SpecDialect dialect,
                                bool is_raw_block, GStringChunk *strings);

/* Returns the source position of the text of `token`, which is a SPEC_TOKEN_BLOCK. */
SourcePosition spec_token_get_block_position(const SpecToken *token);

/* Returns true if `token` is an unquoted word that is among the space-separated `keywords`. */
bool spec_token_is_keyword(const SpecToken *token, const char *keywords);
bool spec_token_is_symbol(const SpecToken *token, const char *symbol);
