#include "sql/fingerprint.h"

#include "base/generated_token.h"
#include "sql/lexer.h"
#include "sql/statement.h"

constexpr int MAX_BLOCK_DEPTH = 4;

/* Functions whose first argument is the name of a sequence, a table or a setting. */
#define NAME_ARGUMENT_FUNCTIONS                                                                    \
    "nextval setval currval set_config current_setting pg_get_serial_sequence"

/* Returns the number token of the $N parameter that starts at `token`, or SQL_TOKEN_END if no
 * parameter starts there. */
static SqlToken read_parameter_number(SqlToken token) {
    return token_is_symbol(token, '$') && g_ascii_isdigit(*token.end)
               ? sql_read_token_or_comment(token.end)
               : (SqlToken){.kind = SQL_TOKEN_END};
}

char *sql_substitute_parameters(const char *text, const GPtrArray *values) {
    GString *substituted = g_string_new(nullptr);
    const char *copied_end = text;
    EACH_TOKEN (token, values->len ? text : "") {
        const SqlToken digits = read_parameter_number(token);
        const guint64 number =
            digits.kind == SQL_TOKEN_END ? 0 : g_ascii_strtoull(digits.start, nullptr, 10);
        if (number < 1 || number > values->len)
            continue;
        g_string_append_len(substituted, copied_end, token.start - copied_end);
        g_string_append(substituted, values->pdata[number - 1]);
        copied_end = digits.end;
    }
    return g_string_free(g_string_append(substituted, copied_end), FALSE);
}

static bool is_literal(SqlToken token) {
    return token.kind == SQL_TOKEN_STRING || token.kind == SQL_TOKEN_NUMBER;
}

static bool is_significant_literal(SqlToken token, const SqlToken previous_tokens[2]) {
    if (token.kind != SQL_TOKEN_STRING)
        return false;
    g_autofree char *lowercase_text =
        g_ascii_strdown(token.start, MIN(token.end - token.start, 20));
    return (token_is_symbol(previous_tokens[0], '(') &&
            token_is_keyword(previous_tokens[1], NAME_ARGUMENT_FUNCTIONS)) ||
           word_list_contains(lowercase_text, "'now' 'serializable'") ||
           g_str_equal(lowercase_text, "'repeatable read'");
}

char *sql_build_template(const char *text) {
    GString *template = g_string_new(nullptr);
    EACH_STATEMENT (statement, text) {
        const bool has_values =
            statement.kind == STATEMENT_QUERY || statement.kind == STATEMENT_WRITE;
        SqlToken previous_tokens[2] = {{.end = statement.start}};
        g_string_append(template, template->len ? "; " : "");
        for (SqlToken token = sql_read_token_or_comment(statement.start);
             token.start < statement.end; token = sql_read_token(token.end)) {
            if (token.start > previous_tokens[0].end)
                g_string_append_c(template, ' ');
            if (has_values && is_literal(token) && !is_significant_literal(token, previous_tokens))
                g_string_append(template, token_is_symbol(previous_tokens[0], '$') ? "1" : " $1");
            else
                g_string_append_len(template, token.start, token.end - token.start);
            previous_tokens[1] = previous_tokens[0];
            previous_tokens[0] = token;
        }
    }
    return g_string_free(template, FALSE);
}

static uint64_t compute_range_fingerprint(const char *start, const char *end, bool has_code,
                                          int depth) {
    uint64_t fingerprint = 0;
    bool is_cursor_name = false;
    for (SqlToken token = sql_read_token(start); token.start < end;
         token = sql_read_token(token.end)) {
        if (has_code && token.kind == SQL_TOKEN_STRING && depth < MAX_BLOCK_DEPTH) {
            g_autofree char *code = token_decode_value(token);
            fingerprint =
                hash_add_integer(fingerprint, compute_range_fingerprint(code, code + strlen(code),
                                                                        false, depth + 1));
        }
        const bool is_ignored = is_literal(token) || is_cursor_name ||
                                token_is_keyword(token, "null true false e") ||
                                token_is_symbol(token, '$') || token_is_symbol(token, '-');
        for (const char *cursor = token.start; !is_ignored && cursor < token.end; cursor++)
            fingerprint = hash_add_integer(fingerprint, (unsigned char)*cursor);
        is_cursor_name = token_is_keyword(token, "declare");
    }
    return fingerprint;
}

uint64_t sql_compute_fingerprint(const char *text) {
    const BitSet savepoint_kinds =
        BIT(STATEMENT_SAVEPOINT) | BIT(STATEMENT_RELEASE) | BIT(STATEMENT_ROLLBACK_TO);
    uint64_t fingerprint = 1;
    EACH_STATEMENT (statement, text) {
        const SqlToken first = sql_read_token_or_comment(statement.start);
        const bool ignores_arguments = bitset_contains(savepoint_kinds, (int)statement.kind) ||
                                       token_is_keyword(first, "fetch move close");
        fingerprint = hash_add_integer(
            hash_add_integer(fingerprint, statement.kind),
            compute_range_fingerprint(first.start, ignores_arguments ? first.end : statement.end,
                                      statement.kind == STATEMENT_DO, 0));
    }
    return fingerprint;
}

uint64_t sql_hash_short_literals(const char *text) {
    uint64_t digest = 0;
    EACH_TOKEN (token, text) {
        g_autofree char *value = is_literal(token) ? token_decode_value(token) : nullptr;
        digest = value && strlen(value) < MIN_GENERATED_LITERAL_LENGTH
                     ? hash_add_string(digest, value)
                     : digest;
    }
    return digest;
}

void sql_collect_table_names(const char *text, GHashTable *names) {
    bool may_be_table = false;
    EACH_TOKEN (token, text) {
        const SqlToken next = sql_read_token(token.end);
        const bool is_qualifier = token_is_symbol(next, '.');
        if (may_be_table && token_is_identifier(token) && !is_qualifier &&
            !token_is_symbol(next, '('))
            g_hash_table_add(names, token_decode_value(token));
        if (!is_qualifier && !token_is_symbol(token, '.'))
            may_be_table = token_is_keyword(token, "from join only table") ||
                           token_is_symbol(token, ',') ||
                           (may_be_table && token_is_symbol(token, '('));
    }
}

bool sql_is_configuration_only(const char *text) {
    const BitSet configuration_kinds =
        BIT(STATEMENT_SET) | BIT(STATEMENT_SET_LOCAL) | BIT(STATEMENT_RESET) | BIT(STATEMENT_SHOW);
    EACH_STATEMENT (statement, text) {
        const SqlToken first = sql_read_token_or_comment(statement.start),
                       second = sql_read_token(first.end);
        const bool resets_session =
            token_is_keyword(first, "deallocate unlisten") ||
            (token_is_keyword(first, "close") && token_is_keyword(second, "all")) ||
            (token_is_keyword(first, "select") &&
             token_is_keyword(second, "pg_advisory_unlock_all") &&
             token_find_closing_paren(sql_read_token(second.end)).end == statement.end);
        if (!resets_session && !bitset_contains(configuration_kinds, (int)statement.kind))
            return false;
    }
    return true;
}

bool sql_is_session_lock_call(const char *text) {
    int lock_call_count = 0;
    EACH_TOKEN (token, text) {
        if (token_is_keyword(token, "pg_advisory_lock pg_try_advisory_lock pg_advisory_unlock"))
            lock_call_count++;
        else if (token_is_keyword(token, "from") ||
                 g_ascii_strncasecmp(token.start, "pg_", strlen("pg_")) == 0)
            return false;
    }
    return lock_call_count == 1 && token_is_keyword(sql_read_token(text), "select");
}
