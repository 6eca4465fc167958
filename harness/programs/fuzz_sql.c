/* A libFuzzer target that passes arbitrary text to the SQL lexer and to the modules that use it. */
#include "analysis/lookups.h"
#include "instrument/rewrite.h"
#include "setup/cluster_wide_sql.h"
#include "setup/dump.h"
#include "setup/psql.h"
#include "sql/backend_signals.h"
#include "sql/fingerprint.h"
#include "sql/lexer.h"
#include "sql/lock_sites.h"
#include "sql/sql_references.h"
#include "sql/sql_text.h"
#include "sql/value_generators.h"

#include <stdlib.h>

static bool has_database_access([[maybe_unused]] void *context, const char *code,
                                [[maybe_unused]] CodeKind kind) {
    return strlen(code) % 2;
}

static int add_pause_point([[maybe_unused]] void *context, const StatementPausePoint *point) {
    return point->line;
}

static void fuzz_rewriter(const char *text) {
    const PausePointSink sink = {has_database_access, add_pause_point, nullptr};
    g_free(rewrite_statements(text, &sink));
    g_autofree char *definition = g_strconcat("CREATE FUNCTION f() AS $f$", text, "$f$", nullptr);
    g_free(rewrite_function(definition, "f", true, &sink));
    g_free(rewrite_function(definition, "f", false, &sink));
    g_free(rewrite_function(text, "f", false, &sink));
}

static void fuzz_analysis(const char *text) {
    g_free(generator_redirect_calls(text, BIT(GENERATOR_CLOCKS) | BIT(GENERATOR_UUIDS)));
    g_free(sql_build_template(text));
    sql_compute_fingerprint(text);
    sql_is_configuration_only(text);
}

static bool reject_role([[maybe_unused]] void *context, [[maybe_unused]] const char *role) {
    return false;
}

static void fuzz_script_parsers(const char *text) {
    g_autoptr(GHashTable) names = function_body_table_new();
    function_body_table_add_body(names, "f", "'");
    sql_find_cluster_wide_statement(text, names);
    g_free(sql_restrict_signals(text));
    g_strfreev(psql_split_command(text, names));
    g_free(psql_substitute_variables(text, names));
    g_free(dump_replace_database_name(text, "d"));
    g_free(dump_convert_to_plain_sql(text));
    g_free(dump_replace_roles(text, reject_role, nullptr));
    sql_is_relative_update(text);
    EACH_STATEMENT (statement, text) {
        g_autofree char *table = nullptr, *condition = nullptr;
        dump_classify_statement(&statement);
        g_array_unref(sql_find_non_locking_reads(&statement));
        if (sql_find_locked_rows(&statement, &table, &condition) && (!table || !condition))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup((const char *)data, size);
    const char *end = text;
    for (SqlToken token = sql_read_token_or_comment(text); token.kind != SQL_TOKEN_END;
         token = sql_read_token_or_comment(end)) {
        if (token.start < end || token.end <= token.start)
            abort();
        g_free(token_decode_value(token));
        end = token.end;
    }
    sql_compute_summary(text);
    fuzz_rewriter(text);
    fuzz_analysis(text);
    fuzz_script_parsers(text);

    /* Quoting any `text` must produce exactly one string token that decodes to `text`. */
    g_autoptr(GString) literal = g_string_new(nullptr);
    sql_append_literal(literal, text);
    const SqlToken token = sql_read_token_or_comment(literal->str);
    g_autofree char *value = token_decode_value(token);
    if (token.kind != SQL_TOKEN_STRING || token.is_unterminated || *token.end ||
        strcmp(value, text) != 0)
        abort();
    return 0;
}
