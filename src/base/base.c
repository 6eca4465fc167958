#include "base/base.h"

typedef ErrorDetails PgweaveErrorPrivate;

static void pgweave_error_private_init(ErrorDetails *details) {
    *details = (ErrorDetails){0};
}

static void pgweave_error_private_copy(const ErrorDetails *from, ErrorDetails *to) {
    *to = *from;
}

static void pgweave_error_private_clear([[maybe_unused]] ErrorDetails *details) {
}

GQuark pgweave_error_quark(void);
G_DEFINE_EXTENDED_ERROR(PgweaveError, pgweave_error)

bool error_set(GError **error, ErrorCode code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error,
                      g_error_new_valist(pgweave_error_quark(), (int)code, format, arguments));
    va_end(arguments);
    return false;
}

bool error_has_code(const GError *error, ErrorCode code) {
    return g_error_matches(error, pgweave_error_quark(), (int)code);
}

ErrorDetails *error_get_details(const GError *error) {
    g_assert(error->domain == pgweave_error_quark());
    return pgweave_error_get_private(error);
}

bool error_set_location(GError **error, const char *path, int line) {
    if (error && *error)
        error_get_details(*error)->location = (ErrorLocation){g_intern_string(path), line};
    return false;
}

bool error_mark_connection_lost(GError **error) {
    if (error && *error)
        error_get_details(*error)->is_connection_lost = true;
    return false;
}

uint64_t hash_add_integer(uint64_t hash, uint64_t value) {
    uint64_t mixed = (hash ^ (hash >> 29)) * 0x9E3779B97F4A7C15U + value + 1;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBU;
    return mixed ^ (mixed >> 31);
}

uint64_t hash_add_string(uint64_t hash, const char *text) {
    if (!text)
        return hash_add_integer(hash, UINT64_MAX);
    size_t remaining = strlen(text);
    for (; remaining >= sizeof(uint64_t); remaining -= sizeof(uint64_t), text += sizeof(uint64_t)) {
        uint64_t chunk;
        memcpy(&chunk, text, sizeof chunk);
        hash = hash_add_integer(hash, chunk);
    }
    uint64_t tail = 0;
    memcpy(&tail, text, remaining);
    return hash_add_integer(hash, tail);
}

bool word_list_contains(const char *word, const char *words) {
    const size_t length = strlen(word);
    for (const char *match = words; length && (match = strstr(match, word)); match++)
        if ((match == words || match[-1] == ' ') && (match[length] == ' ' || !match[length]))
            return true;
    return false;
}

GHashTable *string_set_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
}

char *join_strings(const GPtrArray *parts, const char *separator) {
    GString *joined = g_string_new(nullptr);
    EACH (const char, part, parts)
        g_string_append_printf(joined, "%s%s", part_index ? separator : "", part);
    return g_string_free(joined, FALSE);
}

int compare_strings(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}
