#include "setup/cluster_wide_sql.h"

#include "sql/lexer.h"
#include "sql/statement.h"

constexpr int MAX_CODE_DEPTH = 64;

#define SHARED_CATALOGS                                                                            \
    "pg_database pg_authid pg_auth_members pg_db_role_setting pg_tablespace pg_shdepend "          \
    "pg_shdescription pg_shseclabel pg_subscription pg_parameter_acl pg_replication_origin"
#define CLUSTER_WIDE_FUNCTIONS                                                                     \
    "pg_create_logical_replication_slot pg_create_physical_replication_slot "                      \
    "pg_copy_logical_replication_slot pg_copy_physical_replication_slot pg_drop_replication_slot " \
    "pg_replication_slot_advance pg_replication_origin_create pg_replication_origin_drop "         \
    "pg_reload_conf pg_promote pg_stat_reset_shared lo_export pg_file_write pg_file_rename "       \
    "pg_file_unlink"

typedef struct {
    GHashTable *function_bodies;
    GHashTable *visited_functions; /* names of the functions that were already searched */
} ClusterWideSqlSearch;

GHashTable *function_body_table_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void function_body_table_add_body(GHashTable *function_bodies, const char *name, const char *code) {
    const char *existing_code = g_hash_table_lookup(function_bodies, name);
    if (!existing_code || !strstr(existing_code, code))
        g_hash_table_insert(function_bodies, g_strdup(name),
                            g_strconcat(existing_code ? existing_code : "", code, "\n;", nullptr));
}

static bool is_cluster_wide_grant(SqlToken token) {
    token = token_find_keyword(token, "on to from");
    return token_is_keyword(token, "to from") ||
           token_is_keyword(sql_read_token(token.end), "database tablespace parameter");
}

static bool is_external_copy(SqlToken token) {
    const SqlToken direction = token_find_keyword(token, "to from"),
                   target = sql_read_token(direction.end);
    return token_is_keyword(target, "program") ||
           (token_is_keyword(direction, "to") && !token_is_keyword(target, "stdout"));
}

static bool matches_any_name(SqlToken token, const char *names) {
    g_autofree char *name = token_is_identifier(token) ? token_decode_value(token) : nullptr;
    return name && word_list_contains(name, names);
}

static bool is_shared_catalog_write(SqlToken token) {
    if (!token_is_keyword(token, "update delete insert merge"))
        return false;
    do
        token = sql_read_token(token.end);
    while (token_is_keyword(token, "from into only"));
    return matches_any_name(token_skip_qualifiers(token), SHARED_CATALOGS);
}

static bool is_cluster_wide_statement(SqlToken previous, SqlToken token) {
    if (is_shared_catalog_write(token))
        return true;
    if (previous.kind != SQL_TOKEN_END && !token_is_symbol(previous, ';') &&
        !token_is_keyword(previous, "begin then else loop"))
        return false;
    const SqlToken second = sql_read_token(token.end);
    if (token_is_keyword(token, "create alter drop reassign"))
        return token_is_keyword(second,
                                "role user group database tablespace subscription system owned") &&
               !token_is_keyword(sql_read_token(second.end), "mapping");
    if (token_is_keyword(token, "comment security"))
        return token_is_keyword(sql_read_token(token_find_keyword(token, "on").end),
                                "role database tablespace");
    return (token_is_keyword(token, "copy") && is_external_copy(token)) ||
           (token_is_keyword(token, "grant revoke") && is_cluster_wide_grant(token));
}

/* If a function definition starts at `token`, records its body and returns the end of the
 * definition. Returns nullptr otherwise. */
static const char *record_function_definition(const ClusterWideSqlSearch *search, SqlToken token) {
    if (!token_is_keyword(token, "create"))
        return nullptr;
    SqlToken kind = sql_read_token(token.end);
    while (token_is_keyword(kind, "or replace"))
        kind = sql_read_token(kind.end);
    Statement statement;
    if (!token_is_keyword(kind, "function procedure") ||
        !statement_read_next(token.start, &statement))
        return nullptr;
    const SqlToken name_token = token_skip_qualifiers(sql_read_token(kind.end));
    const SqlToken body = token_find_keyword(name_token, "as atomic return");
    if (body.kind == SQL_TOKEN_WORD && body.end <= statement.end) {
        g_autofree char *name = token_decode_value(name_token);
        g_autofree char *code = token_is_keyword(body, "as")
                                    ? token_decode_value(sql_read_token(body.end))
                                    : g_strndup(body.end, (size_t)(statement.end - body.end));
        function_body_table_add_body(search->function_bodies, name, code);
    }
    return statement.end;
}

static bool has_dynamic_sql(const char *code) {
    return sql_contains_keyword(code, code + strlen(code), "execute");
}

static const char *find_cluster_wide_token(const ClusterWideSqlSearch *search, const char *text,
                                           int depth);

/* Returns true if the function that `token` names has a cluster-wide effect. Sets
 * `*executes_strings` to true if the function may execute its arguments as SQL. */
static bool is_cluster_wide_call(const ClusterWideSqlSearch *search, SqlToken token, int depth,
                                 bool *executes_strings) {
    g_autofree char *name = token_decode_value(token);
    g_autofree char *code = g_strdup(g_hash_table_lookup(search->function_bodies, name));
    *executes_strings |= code ? has_dynamic_sql(code) : g_str_has_prefix(name, "dblink");
    return word_list_contains(name, CLUSTER_WIDE_FUNCTIONS) ||
           (code && g_hash_table_add(search->visited_functions, g_strdup(name)) &&
            find_cluster_wide_token(search, code, depth + 1));
}

static bool is_cluster_wide_string(const ClusterWideSqlSearch *search, SqlToken token, int depth) {
    g_autofree char *code = token_decode_value(token);
    return find_cluster_wide_token(search, code, depth + 1) != nullptr;
}

/* Returns the start of the first token in `text` that has a cluster-wide effect, or nullptr. A
 * string literal is searched only if it is the body of a DO block or may be passed to an EXECUTE.
 */
static const char *find_cluster_wide_token(const ClusterWideSqlSearch *search, const char *text,
                                           int depth) {
    const bool is_dynamic = depth > 0 && has_dynamic_sql(text);
    bool executes_strings = false, is_function_reference = false;
    SqlToken previous = {.kind = SQL_TOKEN_END};
    for (SqlToken token = sql_read_token(text);
         token.kind != SQL_TOKEN_END && depth < MAX_CODE_DEPTH;
         previous = token, token = sql_read_token(token.end)) {
        const char *definition_end = record_function_definition(search, token);
        token.end = definition_end ? definition_end : token.end;
        if (token_is_symbol(token, ';'))
            executes_strings = is_function_reference = false;
        is_function_reference |= token_is_keyword(token, "function procedure routine") &&
                                 !token_is_keyword(previous, "execute");
        executes_strings |=
            (token_is_keyword(token, "do") &&
             !token_is_keyword(sql_read_token(token.end), "update nothing also instead")) ||
            (is_dynamic && (token_is_keyword(token, "execute format") ||
                            (token_is_symbol(token, '=') && token_is_symbol(previous, ':'))));
        const bool is_call = token_is_identifier(token) && !is_function_reference &&
                             token_is_symbol(sql_read_token(token.end), '(');
        if ((token.kind == SQL_TOKEN_WORD && is_cluster_wide_statement(previous, token)) ||
            (is_call && is_cluster_wide_call(search, token, depth, &executes_strings)) ||
            (token.kind == SQL_TOKEN_STRING && executes_strings &&
             is_cluster_wide_string(search, token, depth)))
            return token.start;
    }
    return nullptr;
}

const char *sql_find_cluster_wide_statement(const char *text, GHashTable *function_bodies) {
    g_autoptr(GHashTable) visited_functions = string_set_new();
    return find_cluster_wide_token(&(ClusterWideSqlSearch){function_bodies, visited_functions},
                                   text, 0);
}
