#include "sql/sql_references.h"

#include "sql/clause_tracker.h"
#include "sql/lexer.h"
#include "sql/value_generators.h"

/* A string that is longer than a schema-qualified name cannot name an object. */
constexpr int MAX_NAME_STRING_LENGTH = 140;

#define DDL_KEYWORDS                                                                               \
    "create alter drop grant revoke analyze analyse cluster reindex refresh import comment "       \
    "security vacuum load"

/* The state of one scan: the current token, its adjacent tokens, and the enclosing clause. */
typedef struct {
    SqlReferences *references;
    CodeKind code_kind;
    StatementKind statement_kind; /* set only if `code_kind` is CODE_STATEMENTS */
    SqlToken second_previous_token, previous_token, token, next_token;
    ClauseTracker clause_tracker;
    SqlToken insert_target;
} SqlReferenceScanner;

void sql_references_init(SqlReferences *references) {
    *references = (SqlReferences){string_set_new(), string_set_new(), string_set_new(),
                                  string_set_new(), string_set_new(), 0};
}

void sql_references_clear(SqlReferences *references) {
    g_hash_table_unref(references->names);
    g_hash_table_unref(references->read_counts);
    g_hash_table_unref(references->called_names);
    g_hash_table_unref(references->write_targets);
    g_hash_table_unref(references->assigned_names);
}

/* Does nothing if `set` is nullptr, as it is when the caller collects only properties. */
static void add_name_to_set(GHashTable *set, const char *name) {
    if (set && !g_hash_table_contains(set, name))
        g_hash_table_add(set, g_strdup(name));
}

BitSet sql_references_get_operations(const SqlReferences *references, const char *name) {
    return GPOINTER_TO_SIZE(g_hash_table_lookup(references->write_targets, name));
}

int sql_references_get_read_count(const SqlReferences *references, const char *name) {
    return GPOINTER_TO_INT(g_hash_table_lookup(references->read_counts, name));
}

static void increment_read_count(SqlReferences *references, const char *name) {
    if (references->read_counts)
        g_hash_table_insert(references->read_counts, g_strdup(name),
                            GINT_TO_POINTER(sql_references_get_read_count(references, name) + 1));
}

static void add_write_operations(SqlReferences *references, const char *name, BitSet operations) {
    if (references->write_targets)
        g_hash_table_insert(
            references->write_targets, g_strdup(name),
            GSIZE_TO_POINTER(sql_references_get_operations(references, name) | operations));
}

static void add_name(SqlReferences *references, const char *name, bool is_called) {
    references->properties |= sql_get_name_properties(name, is_called);
    add_name_to_set(references->names, name);
    if (is_called)
        add_name_to_set(references->called_names, name);
}

void sql_references_add_read(SqlReferences *references, const char *name) {
    add_name(references, name, false);
    increment_read_count(references, name);
}

void sql_references_add_call(SqlReferences *references, const char *name) {
    add_name(references, name, true);
    increment_read_count(references, name);
    /* An unknown argument could name any sequence or any setting. */
    if (word_list_contains(name, "nextval setval"))
        references->properties |= BIT(SQL_PROPERTY_SCHEMA_CHANGE);
    else if (g_str_equal(name, "set_config"))
        references->properties |=
            BIT(SQL_PROPERTY_SETS_CUSTOM_SETTING) | BIT(SQL_PROPERTY_SESSION_STATE);
}

void sql_references_add_delete(SqlReferences *references, const char *name) {
    sql_references_add_read(references, name);
    add_write_operations(references, name, BIT(WRITE_OPERATION_DELETE));
    references->properties |= BIT(SQL_PROPERTY_WRITE);
}

void sql_references_add_write(SqlReferences *references, const char *name, bool uses_defaults) {
    add_name(references, name, false);
    add_write_operations(references, name, ALL_WRITE_OPERATIONS);
    if (uses_defaults)
        references->properties |= BIT(SQL_PROPERTY_DEFAULTS) | BIT(SQL_PROPERTY_DEFAULT_KEYWORD);
}

static void add_property_if(const SqlReferenceScanner *scanner, SqlProperty property,
                            bool condition) {
    scanner->references->properties |= condition ? BIT(property) : 0;
}

/* Records each part of the qualified name at `token` as a target of `operations`. If `is_list` is
 * true, records every name up to the end of the statement. */
static void add_write_targets(SqlReferences *references, SqlToken token, bool is_list,
                              BitSet operations) {
    while (token_is_keyword(token, "only from") || token_is_symbol(token, '('))
        token = sql_read_token(token.end);
    for (; token.kind != SQL_TOKEN_END && !token_is_symbol(token, ';');
         token = sql_read_token(token.end)) {
        g_autofree char *name = token_is_identifier(token) ? token_decode_value(token) : nullptr;
        if (name)
            add_write_operations(references, name, operations);
        if (!is_list && !token_is_symbol(token, '.') &&
            !token_is_symbol(sql_read_token(token.end), '.'))
            break;
    }
}

void sql_references_add_write_targets(SqlReferences *references, const char *query) {
    add_write_targets(references, sql_read_token(query), true, ALL_WRITE_OPERATIONS);
}

static void add_string_name(SqlReferences *references, const char *name) {
    add_name_to_set(references->names, name);
    increment_read_count(references, name);
}

static bool can_contain_ddl(const char *text) {
    SqlToken previous = {0};
    EACH_TOKEN (token, text) {
        if (token_is_keyword(token, DDL_KEYWORDS " do lo_create lo_unlink lo_put") ||
            (token_is_keyword(token, "into") && !token_is_keyword(previous, "insert merge")))
            return true;
        previous = token;
    }
    return false;
}

/* Records the names in a string literal, which may denote a sequence or a setting. Keywords in a
 * string are data, so only `string_properties` are taken from them. */
static void scan_string(const SqlReferenceScanner *scanner) {
    const BitSet string_properties =
        BIT(SQL_PROPERTY_TIMEOUT) | BIT(SQL_PROPERTY_DEADLOCK_TIMEOUT) |
        BIT(SQL_PROPERTY_SYNCHRONOUS_COMMIT) | BIT(SQL_PROPERTY_SETS_ISOLATION_LEVEL) |
        BIT(SQL_PROPERTY_REPEATABLE_READ) | BIT(SQL_PROPERTY_SERIALIZABLE) |
        BIT(SQL_PROPERTY_READ_ONLY) | BIT(SQL_PROPERTY_SERVER_STATE);
    g_autofree char *text = token_decode_value(scanner->token);
    add_property_if(scanner, SQL_PROPERTY_QUOTED_DDL, can_contain_ddl(text));
    if (strlen(text) > MAX_NAME_STRING_LENGTH)
        return;
    EACH_TOKEN (token, text) {
        g_autofree char *name = token_is_identifier(token) ? token_decode_value(token) : nullptr;
        if (!name)
            continue;
        add_string_name(scanner->references, name);
        scanner->references->properties |= sql_get_name_properties(name, false) & string_properties;
    }
    /* A string can hold a name that is not one token, as in nextval('order-no'). */
    g_autofree char *lowercase_text = g_ascii_strdown(text, -1);
    add_string_name(scanner->references, strchr(lowercase_text, '.')
                                             ? strrchr(lowercase_text, '.') + 1
                                             : lowercase_text);
    add_property_if(scanner, SQL_PROPERTY_SETS_CUSTOM_SETTING,
                    token_is_keyword(scanner->second_previous_token, "set_config") &&
                        strchr(text, '.'));
}

static bool is_last_argument_true(SqlToken open_paren) {
    const SqlToken close_paren = token_find_closing_paren(open_paren);
    SqlToken before_last = open_paren, last = open_paren;
    for (SqlToken token = sql_read_token(open_paren.end); token.start < close_paren.start;
         token = sql_read_token(token.end)) {
        before_last = last;
        last = token;
    }
    return token_is_symbol(before_last, ',') && token_is_keyword(last, "true");
}

static void scan_function_call(const SqlReferenceScanner *scanner) {
    const SqlToken argument = sql_read_token(scanner->next_token.end);
    /* A computed argument could name any sequence or any setting. */
    const bool is_computed =
        argument.kind != SQL_TOKEN_STRING || token_is_symbol(sql_read_token(argument.end), '|');
    if (token_is_keyword(scanner->token, "nextval setval")) {
        add_property_if(scanner, SQL_PROPERTY_SCHEMA_CHANGE,
                        is_computed && !token_is_keyword(argument, "pg_get_serial_sequence"));
    } else if (token_is_keyword(scanner->token, "set_config")) {
        add_property_if(scanner, SQL_PROPERTY_SETS_CUSTOM_SETTING, is_computed);
        add_property_if(scanner, SQL_PROPERTY_SESSION_STATE,
                        !is_last_argument_true(scanner->next_token));
    } else if (token_is_keyword(scanner->token, "pg_get_serial_sequence")) {
        g_autofree char *table = token_decode_value(argument);
        add_write_targets(scanner->references, sql_read_token(table), false,
                          BIT(WRITE_OPERATION_INSERT));
    }
}

/* Adds the properties that depend on two adjacent tokens. */
static void scan_keyword_pair(const SqlReferenceScanner *scanner) {
    const SqlToken previous = scanner->previous_token, token = scanner->token,
                   next = scanner->next_token;
    add_property_if(scanner, SQL_PROPERTY_WRITE,
                    token_is_keyword(token, "update") && !token_is_keyword(previous, "for key"));
    add_property_if(scanner, SQL_PROPERTY_ROW_LOCK,
                    token_is_keyword(token, "update share") &&
                        token_is_keyword(previous, "for key"));
    add_property_if(scanner, SQL_PROPERTY_TEMPORARY,
                    token_is_keyword(token, "temp temporary") &&
                        token_is_keyword(previous, "create replace local global into"));
    add_property_if(scanner, SQL_PROPERTY_READ_ONLY,
                    token_is_keyword(token, "read") && token_is_keyword(next, "only"));
    add_property_if(scanner, SQL_PROPERTY_DEFINES_FUNCTION,
                    token_is_keyword(token, "function procedure extension") &&
                        token_is_keyword(previous, "create replace"));
    add_property_if(scanner, SQL_PROPERTY_CTE,
                    token_is_keyword(token, "with") &&
                        !token_is_keyword(next, "time ordinality ties"));
    add_property_if(scanner, SQL_PROPERTY_SKIP_LOCKED,
                    token_is_keyword(token, "skip") && token_is_keyword(next, "locked"));
    add_property_if(scanner, SQL_PROPERTY_EXCEPTION_HANDLER,
                    token_is_keyword(token, "exception") && token_is_keyword(next, "when"));
    add_property_if(scanner, SQL_PROPERTY_PREPARED_TRANSACTION,
                    token_is_keyword(token, "prepare") && token_is_keyword(next, "transaction"));
    add_property_if(scanner, SQL_PROPERTY_SETS_CUSTOM_SETTING,
                    token_is_keyword(previous, "set local session") &&
                        (token_is_symbol(next, '.') || token.kind == SQL_TOKEN_QUOTED_IDENTIFIER));
    /* A U&"..." identifier can encode any name, so its effect is unknown. */
    add_property_if(scanner, SQL_PROPERTY_SCHEMA_CHANGE,
                    token_is_keyword(token, "u") && token_is_symbol(next, '&'));
}

static void scan_write_target(SqlReferenceScanner *scanner) {
    const SqlToken token = scanner->token, previous = scanner->previous_token;
    const bool is_insert = token_is_keyword(token, "into") && token_is_keyword(previous, "insert");
    scanner->insert_target = is_insert ? scanner->next_token : scanner->insert_target;
    if (token_is_keyword(token, "update") && token_is_keyword(previous, "do"))
        add_write_targets(scanner->references, scanner->insert_target, false,
                          BIT(WRITE_OPERATION_UPDATE));
    else if (token_is_keyword(token, "update into delete copy truncate"))
        add_write_targets(scanner->references, scanner->next_token,
                          token_is_keyword(token, "truncate"),
                          is_insert                           ? BIT(WRITE_OPERATION_INSERT)
                          : token_is_keyword(token, "update") ? BIT(WRITE_OPERATION_UPDATE)
                          : token_is_keyword(token, "delete") ? BIT(WRITE_OPERATION_DELETE)
                                                              : ALL_WRITE_OPERATIONS);
}

static bool is_assignment_target(const SqlReferenceScanner *scanner) {
    const SqlToken previous = scanner->previous_token;
    const ClauseKind clause = clause_tracker_get_clause(&scanner->clause_tracker);
    if (token_is_symbol(previous, '.'))
        return token_is_keyword(scanner->second_previous_token, "new") &&
               (clause == CLAUSE_VARIABLES || token_is_symbol(scanner->next_token, ':') ||
                token_is_symbol(scanner->next_token, '='));
    /* The tracker takes THEN and ELSE in a CASE expression for the end of the SET clause. A name
     * between a comma and = therefore counts as assigned in any clause. */
    return token_is_keyword(previous, "set") ||
           (token_is_symbol(previous, ',') && token_is_symbol(scanner->next_token, '=')) ||
           (clause == CLAUSE_SET &&
            (token_is_symbol(previous, '(') || token_is_symbol(previous, ',')));
}

static void scan_name(SqlReferenceScanner *scanner) {
    SqlReferences *references = scanner->references;
    g_autofree char *name = token_decode_value(scanner->token);
    const bool is_called = token_is_symbol(scanner->next_token, '(');
    add_name(references, name, is_called);
    if (clause_tracker_get_clause(&scanner->clause_tracker) == CLAUSE_TABLES &&
        !token_is_symbol(scanner->next_token, '.'))
        increment_read_count(references, name);
    add_name_to_set(is_assignment_target(scanner) ? references->assigned_names : nullptr, name);
    if (is_called)
        scan_function_call(scanner);
    scan_write_target(scanner);
    scan_keyword_pair(scanner);
}

/* Returns true if `variable` is the loop variable of FOR variable IN cursor [(arguments)] LOOP. */
static bool is_cursor_loop(SqlToken variable) {
    const SqlToken name = sql_read_token(sql_read_token(variable.end).end);
    SqlToken after_name = sql_read_token(name.end);
    if (token_is_symbol(after_name, '('))
        after_name = token_skip_group(after_name);
    return token_is_identifier(name) && !token_is_keyword(name, "select values execute") &&
           (after_name.kind == SQL_TOKEN_END || token_is_keyword(after_name, "loop") ||
            token_is_symbol(after_name, ';'));
}

static void scan_plpgsql_word(const SqlReferenceScanner *scanner) {
    const SqlToken token = scanner->token, next = scanner->next_token;

    if (token_is_keyword(token, "execute"))
        scanner->references->properties |=
            BIT(SQL_PROPERTY_DYNAMIC_SQL) | BIT(SQL_PROPERTY_SESSION_STATE);
    const bool starts_statement = scanner->previous_token.kind == SQL_TOKEN_END ||
                                  token_is_symbol(scanner->previous_token, ';') ||
                                  token_is_keyword(scanner->previous_token, "begin then else loop");
    if (!starts_statement)
        return;
    add_property_if(scanner, SQL_PROPERTY_INNER_COMMIT, token_is_keyword(token, "commit rollback"));
    /* A word that is followed by a symbol is the target of an assignment, not a command. */
    if (next.kind == SQL_TOKEN_SYMBOL)
        return;
    add_property_if(scanner, SQL_PROPERTY_SCHEMA_CHANGE, token_is_keyword(token, DDL_KEYWORDS));
    add_property_if(scanner, SQL_PROPERTY_TABLE_LOCK, token_is_keyword(token, "lock"));
    add_property_if(scanner, SQL_PROPERTY_INDIRECT,
                    token_is_keyword(token, "open fetch move") ||
                        (token_is_keyword(token, "for") && is_cursor_loop(next)) ||
                        (token_is_keyword(token, "set") && token_is_keyword(next, "constraints")));
    if (token_is_keyword(token, "do"))
        scanner->references->properties |=
            BIT(SQL_PROPERTY_OPAQUE_DO_BLOCK) | BIT(SQL_PROPERTY_SCHEMA_CHANGE);
    add_property_if(scanner, SQL_PROPERTY_SESSION_STATE,
                    token_is_keyword(token, "create listen prepare reset discard") ||
                        (token_is_keyword(token, "set") &&
                         !token_is_keyword(next, "local transaction constraints")));
}

static void scan_statement_word(const SqlReferenceScanner *scanner) {
    const SqlToken previous = scanner->previous_token, token = scanner->token;
    const bool creates_table =
        token_is_keyword(token, "create") ||
        (token_is_keyword(token, "into") && !token_is_keyword(previous, "insert merge"));
    add_property_if(scanner, SQL_PROPERTY_SCHEMA_CHANGE, creates_table);
    add_property_if(scanner, SQL_PROPERTY_SESSION_STATE, creates_table);
}

static void scan_do_block(const SqlReferenceScanner *scanner) {
    const SqlToken token = scanner->token;
    g_autofree char *value = token_decode_value(token);
    const bool is_language = token_is_keyword(scanner->previous_token, "language");
    if (is_language ? !g_str_equal(value, "plpgsql")
                    : token.kind == SQL_TOKEN_STRING && !token_can_decode_exactly(token))
        scanner->references->properties |=
            BIT(SQL_PROPERTY_OPAQUE_DO_BLOCK) | BIT(SQL_PROPERTY_SCHEMA_CHANGE);
    else if (!is_language && token.kind == SQL_TOKEN_STRING)
        sql_references_add_code(scanner->references, value, CODE_PLPGSQL);
}

static void scan_tokens(SqlReferenceScanner *scanner, const char *start, const char *end) {
    for (scanner->token = sql_read_token(start);
         scanner->token.kind != SQL_TOKEN_END && scanner->token.start < end;
         scanner->token = scanner->next_token) {
        const SqlToken token = scanner->token;
        scanner->next_token = sql_read_token(token.end);
        clause_tracker_consume_token(&scanner->clause_tracker, token);
        if (token.kind == SQL_TOKEN_WORD && scanner->code_kind == CODE_PLPGSQL)
            scan_plpgsql_word(scanner);
        else if (token.kind == SQL_TOKEN_WORD && scanner->code_kind == CODE_STATEMENTS)
            scan_statement_word(scanner);
        else
            add_property_if(scanner, SQL_PROPERTY_SCHEMA_CHANGE, token_is_keyword(token, "create"));

        if (scanner->statement_kind == STATEMENT_DO)
            scan_do_block(scanner);
        else if (token_is_identifier(token))
            scan_name(scanner);
        else if (token.kind == SQL_TOKEN_STRING)
            scan_string(scanner);
        scanner->second_previous_token = scanner->previous_token;
        scanner->previous_token = token;
    }
}

static BitSet get_statement_kind_properties(StatementKind kind) {
    switch (kind) {
    case STATEMENT_LOAD:
        return BIT(SQL_PROPERTY_SCHEMA_CHANGE) | BIT(SQL_PROPERTY_SETS_CUSTOM_SETTING) |
               BIT(SQL_PROPERTY_READS_SETTING);
    case STATEMENT_DROP:
    case STATEMENT_DDL: return BIT(SQL_PROPERTY_SCHEMA_CHANGE);
    case STATEMENT_LOCK: return BIT(SQL_PROPERTY_TABLE_LOCK);
    case STATEMENT_DO: return BIT(SQL_PROPERTY_USER_CODE);
    case STATEMENT_SET:
    case STATEMENT_RESET:
    case STATEMENT_PREPARE:
    case STATEMENT_DECLARE:
    case STATEMENT_LISTEN: return BIT(SQL_PROPERTY_SESSION_STATE);
    default: return 0;
    }
}

static void add_statement(SqlReferences *references, const Statement *statement) {
    references->properties |= get_statement_kind_properties(statement->kind);
    scan_tokens(&(SqlReferenceScanner){.references = references,
                                       .code_kind = CODE_STATEMENTS,
                                       .statement_kind = statement->kind},
                statement->start, statement->end);
}

void sql_references_add_code(SqlReferences *references, const char *code, CodeKind kind) {
    references->properties |= generator_collect_properties(code);
    if (kind != CODE_STATEMENTS) {
        scan_tokens(&(SqlReferenceScanner){.references = references, .code_kind = kind}, code,
                    code + strlen(code));
        return;
    }
    EACH_STATEMENT (statement, code)
        add_statement(references, &statement);
}

BitSet sql_collect_properties(const char *code, CodeKind kind) {
    SqlReferences references = {0};
    sql_references_add_code(&references, code, kind);
    return references.properties;
}

SqlSummary sql_compute_summary(const char *text) {
    SqlSummary summary = {0};
    SqlReferences references = {0};
    EACH_STATEMENT (statement, text) {
        summary.first_kind = summary.statement_count++ ? summary.first_kind : statement.kind;
        summary.statement_kinds |= BIT(statement.kind);
        summary.is_chained |= statement.is_chained;
        add_statement(&references, &statement);
    }
    summary.properties = references.properties | generator_collect_properties(text);
    return summary;
}

bool sql_summary_is_snapshot_free(const SqlSummary *summary) {
    EACH_BIT (kind, summary->statement_kinds)
        if (!statement_is_snapshot_free((StatementKind)kind))
            return false;
    return true;
}

bool sql_can_prepare_statement(const char *text, const SqlSummary *summary, bool has_values) {
    const bool needs_index_predicate = sql_summary_has_property(summary, SQL_PROPERTY_UPSERT) &&
                                       sql_summary_has_property(summary, SQL_PROPERTY_WHERE_CLAUSE);
    return summary->statement_count == 1 && !strchr(text, '$') &&
           !(has_values && needs_index_predicate) &&
           (summary->first_kind == STATEMENT_QUERY || summary->first_kind == STATEMENT_WRITE);
}

bool sql_is_constant_expression(const char *expression) {
    EACH_TOKEN (token, expression) {
        const bool is_call = token_is_identifier(token) &&
                             token_is_symbol(sql_read_token(token.end), '(') &&
                             !token_is_keyword(token, "and or not in coalesce when then else");
        if (is_call || token_is_keyword(token, "from table"))
            return false;
    }
    return !bitset_contains(sql_collect_properties(expression, CODE_EXPRESSION),
                            SQL_PROPERTY_CLOCK);
}

const char *sql_find_table(const char *expression) {
    bool is_in_query = false;
    SqlToken previous = {0};
    EACH_TOKEN (token, expression) {
        is_in_query |= token_is_keyword(token, "select table");
        const SqlToken name = sql_read_token(token.end);
        const bool introduces_table = is_in_query && token_is_keyword(token, "from join table") &&
                                      !token_is_keyword(previous, "distinct");
        if (introduces_table && token_is_identifier(name) &&
            !token_is_symbol(sql_read_token(name.end), '('))
            return name.start;
        previous = token;
    }
    return nullptr;
}
