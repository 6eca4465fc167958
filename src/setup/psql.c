#include "setup/psql.h"

#include "base/text_edits.h"
#include "sql/lexer.h"
#include "sql/sql_text.h"

/* Appends the value of the variable reference that starts at `colon`, and returns the end of the
 * reference. Returns nullptr if the variable is not set or the reference lacks its closing
 * quote. */
static const char *append_variable(GString *out, const char *colon, GHashTable *variables) {
    const int quote = colon[1] == '\'' || colon[1] == '"' ? colon[1] : '\0';
    const char *start = colon + 1 + (quote != '\0'), *end = start;
    while (sql_is_identifier_char(*end) && *end != '$')
        end++;
    g_autofree char *name = g_strndup(start, (size_t)(end - start));
    const char *value = g_hash_table_lookup(variables, name);
    if (!value || (quote && *end != quote))
        return nullptr;
    if (quote)
        (quote == '"' ? sql_append_identifier : sql_append_literal)(out, value);
    else
        g_string_append(out, value);
    return end + (quote != '\0');
}

static const char *append_quoted_argument(GString *out, const char *cursor) {
    g_autoptr(GString) escaped = g_string_new(nullptr);
    for (cursor++; *cursor && (*cursor != '\'' || cursor[1] == '\''); cursor++) {
        if (*cursor == '\'')
            cursor++;
        else if (*cursor == '\\' && cursor[1])
            g_string_append_c(escaped, *cursor++);
        else if (*cursor == '\\')
            continue;
        g_string_append_c(escaped, *cursor);
    }
    g_autofree char *unescaped = g_strcompress(escaped->str);
    g_string_append(out, unescaped);
    return cursor + (*cursor != '\0');
}

static const char *append_argument_fragment(GString *out, const char *cursor,
                                            GHashTable *variables) {
    if (*cursor == '\'')
        return append_quoted_argument(out, cursor);
    const char *end = *cursor == ':' ? append_variable(out, cursor, variables) : nullptr;
    if (end)
        return end;
    end = *cursor == '"' && strchr(cursor + 1, '"') ? strchr(cursor + 1, '"') + 1 : cursor + 1;
    g_string_append_len(out, cursor, end - cursor);
    return end;
}

GStrv psql_split_command(const char *line, GHashTable *variables) {
    GPtrArray *words = g_ptr_array_new();
    for (const char *cursor = line; *(cursor += strspn(cursor, " \t\r\n\f\v"));) {
        GString *word = g_string_new(nullptr);
        while (*cursor && !strchr(" \t\r\n\f\v", *cursor))
            cursor = append_argument_fragment(word, cursor, variables);
        g_ptr_array_add(words, g_string_free(word, FALSE));
    }
    g_ptr_array_add(words, nullptr);
    return (GStrv)g_ptr_array_free(words, FALSE);
}

char *psql_substitute_variables(const char *sql, GHashTable *variables) {
    TextEdits edits;
    text_edits_init(&edits, sql);
    EACH_TOKEN (token, g_hash_table_size(variables) ? sql : "") {
        g_autoptr(GString) value = token_is_symbol(token, ':') ? g_string_new(nullptr) : nullptr;
        const char *end = value ? append_variable(value, token.start, variables) : nullptr;
        if (end)
            text_edits_replace_range(&edits, token.start, end, value->str);
    }
    return text_edits_build_text(&edits);
}

/* The patterns match the markers of dbmate, goose, sql-migrate, node-pg-migrate and Play. */
MigrationMarker psql_parse_migration_marker(const char *line) {
    if (!g_str_has_prefix(line + strspn(line, " \t"), "--") ||
        (!strcasestr(line, "up") && !strcasestr(line, "down")))
        return MIGRATION_MARKER_NONE;
    const char *const patterns[] = {
        [MIGRATION_MARKER_UP] =
            "^\\s*--\\s*((migrate:|\\+goose\\s+|\\+migrate\\s+)up\\b|(up migration|!ups)\\s*$)",
        [MIGRATION_MARKER_DOWN] = "^\\s*--\\s*((migrate:|\\+goose\\s+|\\+migrate\\s+)down\\b|(down "
                                  "migration|!downs)\\s*$)"};
    for (MigrationMarker marker = MIGRATION_MARKER_UP; marker <= MIGRATION_MARKER_DOWN; marker++)
        if (g_regex_match_simple(patterns[marker], line, G_REGEX_CASELESS | G_REGEX_RAW, 0))
            return marker;
    return MIGRATION_MARKER_NONE;
}
