/* The minimum lengths, in bytes, at which text is taken to be generated at run time, as a random
 * identifier or a timestamp is. */
#pragma once

/* A token of this length in a result or a table may be a generated identifier. */
constexpr int MIN_GENERATED_TOKEN_LENGTH = 8;

/* A literal of this length in an application's SQL may be a timestamp or a generated identifier. */
constexpr int MIN_GENERATED_LITERAL_LENGTH = 10;

/* Base64 values and password hashes contain symbols at arbitrary positions. A sequence of letters,
 * digits and such symbols of this length may be read as one token. */
constexpr int MIN_ENCODED_TOKEN_LENGTH = 16;

/* A sequence of this many hexadecimal digits is unlikely to occur inside a Base64 value, and is
 * read as a token of its own. */
constexpr int MIN_HEX_TOKEN_LENGTH = 24;
