/* Utilities for all modules: errors, array loops, bit sets, hashing and string helpers.
 *
 * A function that can fail takes a `GError **error`, which may be nullptr, and returns false or
 * nullptr on failure. */
#pragma once

#include <glib.h>
#include <inttypes.h>
#include <stdint.h>
#include <string.h>

#define PGWEAVE_VERSION "0.1.0"

typedef enum : uint8_t {
    ERROR_INPUT,       /* invalid command line or spec */
    ERROR_SERVER,      /* no usable PostgreSQL server */
    ERROR_INCOMPLETE,  /* no verdict could be reached */
    ERROR_INTERRUPTED, /* a termination signal arrived */
} ErrorCode;

/* Sets `*error` and returns false, so that a caller can write `return error_set(...)`. */
bool error_set(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Returns true if `error` is not nullptr and has `code`. */
bool error_has_code(const GError *error, ErrorCode code);

/* Returns true if `code` reports invalid input or an unusable server, as opposed to a check that
 * did not finish. */
static inline bool error_code_is_fault(ErrorCode code) {
    return code == ERROR_INPUT || code == ERROR_SERVER;
}

typedef struct {
    const char *path; /* interned; nullptr if the error has no location */
    int line;
} ErrorLocation;

/* Structured data about an error, so that callers do not have to parse its message. */
typedef struct {
    ErrorLocation location;
    bool is_connection_lost;
} ErrorDetails;

/* Returns the details that `error` owns. `error` must come from error_set(). */
ErrorDetails *error_get_details(const GError *error);

/* Both functions update the details of `*error`, if it is set, and return false. */
bool error_set_location(GError **error, const char *path, int line);
bool error_mark_connection_lost(GError **error);

/* Iterates over a GPtrArray, which may grow during the loop. The variable `<item>_index` holds the
 * current index. `break` and `continue` work as in a plain loop. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH(Type, item, array)                                                                    \
    for (guint item##_index = 0, item##_more = 1; item##_more && item##_index < (array)->len;      \
         item##_index++)                                                                           \
        for (Type *item = (item##_more = 0, (array)->pdata[item##_index]); !item##_more;           \
             item##_more = 1)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Like EACH, but iterates over a GArray of `Type`; `item` points to each element. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_ITEM(Type, item, array)                                                               \
    for (guint item##_index = 0, item##_more = 1; item##_more && item##_index < (array)->len;      \
         item##_index++)                                                                           \
        for (Type *item = (item##_more = 0, &g_array_index(array, Type, item##_index));            \
             !item##_more; item##_more = 1)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A set of integers from 0 to 63, such as session indexes or enum values. */
typedef uint64_t BitSet;

#define BIT(number) ((BitSet)1 << (number))
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_BIT(number, bits)                                                                     \
    for (int number = bitset_find_next(bits, 0); (number) >= 0;                                    \
         (number) = bitset_find_next(bits, (number) + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Returns the lowest member of `bits` that is at least `from`, or -1 if there is none. */
static inline int bitset_find_next(BitSet bits, int from) {
    return from < 64 && bits >> from ? from + __builtin_ctzll(bits >> from) : -1;
}

static inline bool bitset_contains(BitSet bits, int number) {
    return (bits & BIT(number)) != 0;
}

static inline int bitset_count_members(BitSet bits) {
    return __builtin_popcountll(bits);
}

/* Returns the set of `count` consecutive integers that starts at `first`. */
static inline BitSet bitset_create_range(int first, int count) {
    return count >= 64 ? ~(BitSet)0 : (BIT(count) - 1) << first;
}

/* Both functions return `hash` combined with a value. Hashes have 64 bits because GLib's 32-bit
 * hashes would collide within one large search. A null `text` and "" hash differently. */
uint64_t hash_add_integer(uint64_t hash, uint64_t value);
uint64_t hash_add_string(uint64_t hash, const char *text);

/* Returns true if `word` is one of the space-separated `words`. */
bool word_list_contains(const char *word, const char *words);

/* Returns an empty hash set that frees its string keys. */
GHashTable *string_set_new(void);

/* Returns the strings of `parts` joined by `separator`. The caller frees the result. */
char *join_strings(const GPtrArray *parts, const char *separator);

/* Compares two pointers to strings, as g_ptr_array_sort() requires. */
int compare_strings(const void *left, const void *right);

static inline const char *get_plural_suffix(int64_t count) {
    return count == 1 ? "" : "s";
}
