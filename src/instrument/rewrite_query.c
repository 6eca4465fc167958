#include "instrument/rewrite_query.h"

#include "base/pause_lock_keys.h"
#include "instrument/rewrite_pause_points.h"
#include "sql/lexer.h"
#include "sql/sql_text.h"

constexpr int MAX_QUERY_DEPTH = 100;

#define EXCLUDE_INTERNAL_SCHEMA(column) column " <> '" INTERNAL_SCHEMA "'"

const FilteredCatalog FILTERED_CATALOGS[] = {
    {"pg_catalog", "pg_locks",
     "(locktype <> 'advisory' OR classid NOT IN (" PAUSE_LOCK_ENABLE_KEY ", " PAUSE_LOCK_FIRST_KEY
     ", " PAUSE_LOCK_SECOND_KEY ")) AND (relation = to_regclass('" INTERNAL_SCHEMA
     ".pg_locks')) IS NOT TRUE"},
    {"pg_catalog", "pg_trigger", "tgname !~ '^.pgweave'"},
    {"pg_catalog", "pg_proc", EXCLUDE_INTERNAL_SCHEMA("pronamespace::regnamespace::text")},
    {"pg_catalog", "pg_namespace", EXCLUDE_INTERNAL_SCHEMA("nspname")},
    {"information_schema", "triggers", "trigger_name !~ '^.pgweave'"},
    {"information_schema", "routines", EXCLUDE_INTERNAL_SCHEMA("routine_schema")},
    {"information_schema", "schemata", EXCLUDE_INTERNAL_SCHEMA("schema_name")},
    {0},
};

/* Qualifies `name` with INTERNAL_SCHEMA if `name` resolves to `schema`: explicitly, or implicitly
 * in the case of pg_catalog. */
static void redirect_to_internal_schema(TextEdits *edits, const SqlToken previous_tokens[2],
                                        SqlToken name, const char *schema) {
    if (!token_is_symbol(previous_tokens[0], '.') && g_str_equal(schema, "pg_catalog"))
        sql_edits_insert_marked(edits, name.start, INTERNAL_SCHEMA ".");
    else if (token_is_symbol(previous_tokens[0], '.') &&
             token_is_keyword(previous_tokens[1], schema))
        text_edits_replace_range(edits, previous_tokens[1].start, previous_tokens[1].end,
                                 INTERNAL_SCHEMA);
}

void query_redirect_catalog_reads(TextEdits *edits, const char *start, const char *end) {
    SqlToken previous_tokens[3] = {0};
    for (SqlToken token = sql_read_token(start); token.start < end;
         token = sql_read_token(token.end)) {
        const SqlToken next = sql_read_token(token.end),
                       preceding_token =
                           previous_tokens[token_is_symbol(previous_tokens[0], '.') ? 2 : 0];
        const bool is_table_name = (token_is_keyword(preceding_token, "from join table") ||
                                    token_is_symbol(preceding_token, ',')) &&
                                   !token_is_symbol(next, '.');
        for (const FilteredCatalog *catalog = FILTERED_CATALOGS; is_table_name && catalog->name;
             catalog++)
            if (token_is_keyword(token, catalog->name))
                redirect_to_internal_schema(edits, previous_tokens, token, catalog->schema);
        if (token_is_keyword(token, "pg_get_functiondef current_query") &&
            token_is_symbol(next, '('))
            redirect_to_internal_schema(edits, previous_tokens, token, "pg_catalog");
        previous_tokens[2] = previous_tokens[1];
        previous_tokens[1] = previous_tokens[0];
        previous_tokens[0] = token;
    }
}

/* Wraps a locking query in an outer query that pauses after the snapshot and after each locked row.
 * The condition references the whole row, so that the planner cannot push it below the locking
 * node. IS NOT NULL leaves the planner's row estimates unchanged. */
static void wrap_locking_query(TextEdits *edits, SqlToken select, const char *end) {
    if (token_is_keyword(select, "perform"))
        sql_edits_insert_marked(edits, select.end, " FROM (SELECT ");
    else
        sql_edits_insert_marked(edits, select.start, " SELECT * FROM (");
    sql_edits_insert_marked(edits, end,
                            ") pgweave_row WHERE (SELECT " INTERNAL_SCHEMA
                            ".pause(%d)) IS NOT NULL AND " INTERNAL_SCHEMA
                            ".locked(%d, pgweave_row) IS NOT NULL ",
                            SNAPSHOT_PAUSE_POINT_ID, LOCKED_ROW_PAUSE_POINT_ID);
}

/* Adds pause points to the query in [start, end) and to its subqueries. Returns true if every
 * locking clause was instrumented. */
static bool instrument_query_level(TextEdits *edits, const char *start, const char *end,
                                   QueryExtent extent, int depth) {
    const SqlToken first = sql_read_token(start);
    SqlToken main_keyword = token_is_keyword(first, "with") ? (SqlToken){0} : first,
             previous_tokens[2] = {0};
    const char *last_end = start;
    bool has_locking_clause = false, are_subqueries_wrapped = true;
    for (SqlToken token = first; token.start < end; token = sql_read_token(token.end)) {
        if (token_is_symbol(token, '(')) {
            const SqlToken close_paren = token_find_closing_paren(token);
            are_subqueries_wrapped &= depth < MAX_QUERY_DEPTH &&
                                      close_paren.kind != SQL_TOKEN_END &&
                                      instrument_query_level(edits, token.end, close_paren.start,
                                                             QUERY_EXTENT_FULL, depth + 1);
            token = close_paren;
        } else if (token_is_keyword(token, ADVISORY_LOCK_FUNCTIONS) &&
                   token_is_symbol(sql_read_token(token.end), '(')) {
            redirect_to_internal_schema(edits, previous_tokens, token, "pg_catalog");
        } else if (!main_keyword.start &&
                   token_is_keyword(token, "select table insert update delete merge")) {
            main_keyword = token;
        }
        has_locking_clause |= token_is_keyword(previous_tokens[0], "for") &&
                              token_is_keyword(token, "update share no key");
        previous_tokens[1] = previous_tokens[0];
        previous_tokens[0] = token;
        last_end = token.end;
    }
    const bool is_query =
        extent == QUERY_EXTENT_PERFORM ||
        (extent == QUERY_EXTENT_FULL && token_is_keyword(main_keyword, "select table"));
    const bool should_wrap = has_locking_clause && is_query && last_end <= end;
    if (should_wrap)
        wrap_locking_query(edits, main_keyword, last_end);
    return are_subqueries_wrapped && should_wrap == has_locking_clause;
}

void query_add_pauses(TextEdits *edits, const char *start, const char *end, QueryExtent extent) {
    instrument_query_level(edits, start, end, extent, 0);
}

bool rewrite_can_pause_at_all_row_locks(const char *statement) {
    const SqlToken first = sql_read_token(statement);

    Statement parsed_statement;
    TextEdits edits;
    text_edits_init(&edits, statement);
    const bool is_rewritable =
        token_is_keyword(first, "select with update delete insert perform if") &&
        statement_read_next(statement, &parsed_statement);
    const bool can_pause =
        is_rewritable &&
        instrument_query_level(
            &edits, statement, parsed_statement.end,
            token_is_keyword(first, "perform") ? QUERY_EXTENT_PERFORM : QUERY_EXTENT_FULL, 0);
    text_edits_clear(&edits);
    return can_pause;
}
