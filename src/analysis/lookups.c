#include "analysis/lookups.h"

#include "sql/lexer.h"

constexpr int MAX_NESTING_DEPTH = 32;
constexpr int MAX_VALUE_COUNT = 16;

#define CONDITION_END_KEYWORDS                                                                     \
    "group having window order limit offset fetch for returning into loop on union intersect "     \
    "except"
#define NON_ALIAS_KEYWORDS                                                                         \
    CONDITION_END_KEYWORDS                                                                         \
    " where set join inner left right full cross natural using tablesample when"

/* A cast to one of these types preserves the value and its equality comparisons. */
#define VALUE_PRESERVING_TYPES "smallint integer bigint int int2 int4 int8 uuid boolean bool"
/* A cast to one of these types can change the text of a non-string literal: 01 becomes '1'. */
#define TEXT_TYPES "text varchar character"

/* A cursor iterates over the tokens from `token` up to, but excluding, `end`. */
typedef struct {
    SqlToken token;
    const char *end;
} TokenCursor;

static bool is_at_end(const TokenCursor *cursor) {
    return cursor->token.kind == SQL_TOKEN_END || cursor->token.start >= cursor->end;
}

/* Returns the current token and advances `cursor` past it, or past the group that it opens. */
static SqlToken consume_token(TokenCursor *cursor) {
    const SqlToken consumed_token = cursor->token;
    cursor->token = token_skip_group(consumed_token);
    return consumed_token;
}

static bool consume_symbol(TokenCursor *cursor, char symbol) {
    return !is_at_end(cursor) && token_is_symbol(cursor->token, symbol) &&
           consume_token(cursor).start;
}

static bool consume_keyword(TokenCursor *cursor, const char *keywords) {
    return !is_at_end(cursor) && token_is_keyword(cursor->token, keywords) &&
           consume_token(cursor).start;
}

/* Returns a cursor over the tokens between `open_paren` and its closing parenthesis. */
static TokenCursor create_group_cursor(SqlToken open_paren) {
    return (TokenCursor){sql_read_token(open_paren.end),
                         token_find_closing_paren(open_paren).start};
}

static void equality_clear(void *data) {
    EqualityPredicate *equality = data;
    g_free(equality->column);
    g_clear_pointer(&equality->values, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EqualityPredicate, equality_clear)

static void lookup_clear(void *data) {
    TableLookup *lookup = data;
    g_free(lookup->table);
    g_free(lookup->alias);
    g_array_unref(lookup->equalities);
}

/* Appends the operand at `cursor` to `equality->values`. Returns false if the operand is not a
 * literal, a parameter or a variable, or if a cast may change its value. */
static bool parse_operand(TokenCursor *cursor, EqualityPredicate *equality, int depth);

static bool parse_literal(TokenCursor *cursor, EqualityPredicate *equality) {
    const bool is_negative = consume_symbol(cursor, '-');
    const SqlToken token = consume_token(cursor);
    g_autofree char *text = token_decode_value(token);
    const bool is_string =
        token.kind == SQL_TOKEN_STRING && !is_negative && token_can_decode_exactly(token);
    g_ptr_array_add(equality->values, g_strconcat(is_negative ? "-" : "", text, nullptr));
    return is_string || token.kind == SQL_TOKEN_NUMBER || token_is_keyword(token, "true false");
}

static bool parse_primary_expression(TokenCursor *cursor, EqualityPredicate *equality, int depth) {
    if (token_is_symbol(cursor->token, '(')) {
        TokenCursor group_cursor = create_group_cursor(consume_token(cursor));
        return parse_operand(&group_cursor, equality, depth + 1) && is_at_end(&group_cursor);
    }
    const bool is_parameter = consume_symbol(cursor, ':') || consume_symbol(cursor, '$');
    if (!is_parameter &&
        (!token_is_identifier(cursor->token) || token_is_keyword(cursor->token, "true false")))
        return parse_literal(cursor, equality);
    const SqlToken name = consume_token(cursor);
    const bool has_field =
        consume_symbol(cursor, '.') && token_is_identifier(consume_token(cursor));
    equality->has_identifier_operand |= !is_parameter && !has_field;
    g_ptr_array_add(equality->values, nullptr);
    return is_parameter || !has_field || token_is_keyword(name, "new old");
}

static bool parse_operand(TokenCursor *cursor, EqualityPredicate *equality, int depth) {
    bool is_string = cursor->token.kind == SQL_TOKEN_STRING;
    if (is_at_end(cursor) || depth > MAX_NESTING_DEPTH ||
        !parse_primary_expression(cursor, equality, depth))
        return false;
    const bool is_literal = equality->values->pdata[equality->values->len - 1] != nullptr;
    while (!is_at_end(cursor) && cursor->token.end - cursor->token.start == 2 &&
           g_str_has_prefix(cursor->token.start, "::")) {
        consume_token(cursor);
        const bool is_blank_padded =
            token_is_keyword(cursor->token, "character") &&
            !token_is_keyword(sql_read_token(cursor->token.end), "varying");
        if (consume_keyword(cursor, VALUE_PRESERVING_TYPES))
            is_string = false;
        else if (is_blank_padded || (is_literal && !is_string) ||
                 !consume_keyword(cursor, TEXT_TYPES))
            return false;
        consume_keyword(cursor, "varying");
    }
    return true;
}

static bool parse_value_list(TokenCursor *cursor, EqualityPredicate *equality) {
    if (is_at_end(cursor) || !token_is_symbol(cursor->token, '('))
        return false;
    TokenCursor list_cursor = create_group_cursor(consume_token(cursor));
    do
        if (equality->values->len == MAX_VALUE_COUNT || !parse_operand(&list_cursor, equality, 0))
            return false;
    while (consume_symbol(&list_cursor, ','));
    return is_at_end(&list_cursor);
}

/* The lookups of the current query are the elements of `lookups` from `first_index` onwards. */
typedef struct {
    GArray *lookups;
    guint first_index;
} QueryScope;

/* Adds `equality` to each lookup of `query` whose alias is `qualifier`, or to all if `qualifier` is
 * nullptr. With several tables, an identifier operand may be a join column, so such a predicate is
 * ignored. */
static void add_equality(const QueryScope *query, const char *qualifier,
                         const EqualityPredicate *equality) {
    const bool has_one_table = query->lookups->len == query->first_index + 1;
    for (guint i = query->first_index;
         i < query->lookups->len && (has_one_table || !equality->has_identifier_operand); i++) {
        TableLookup *lookup = &g_array_index(query->lookups, TableLookup, i);
        if (qualifier && !g_str_equal(qualifier, lookup->alias))
            continue;
        const EqualityPredicate copy = {g_strdup(equality->column),
                                        g_ptr_array_ref(equality->values),
                                        equality->has_identifier_operand};
        g_array_append_val(lookup->equalities, copy);
    }
}

static void increment_conjunct_count(const QueryScope *query) {
    for (guint i = query->first_index; i < query->lookups->len; i++)
        g_array_index(query->lookups, TableLookup, i).conjunct_count++;
}

static void parse_condition(const QueryScope *query, TokenCursor condition, int depth);

static void parse_conjunct(const QueryScope *query, TokenCursor cursor, int depth) {
    if (token_is_symbol(cursor.token, '(')) {
        const TokenCursor group_cursor = create_group_cursor(consume_token(&cursor));
        if (is_at_end(&cursor) && depth < MAX_NESTING_DEPTH)
            parse_condition(query, group_cursor, depth + 1);
        else
            increment_conjunct_count(query);
        return;
    }
    SqlToken column = consume_token(&cursor);
    g_autofree char *qualifier =
        consume_symbol(&cursor, '.') ? token_decode_value(column) : nullptr;
    column = qualifier ? consume_token(&cursor) : column;
    g_auto(EqualityPredicate) equality = {.column = token_decode_value(column),
                                          .values = g_ptr_array_new_with_free_func(g_free)};
    const bool is_equality =
        consume_symbol(&cursor, '=')
            ? parse_operand(&cursor, &equality, 0)
            : consume_keyword(&cursor, "in") && parse_value_list(&cursor, &equality);
    increment_conjunct_count(query);
    if (token_is_identifier(column) && is_equality && is_at_end(&cursor))
        add_equality(query, qualifier, &equality);
}

static void parse_condition(const QueryScope *query, TokenCursor condition, int depth) {
    for (TokenCursor cursor = condition; !is_at_end(&cursor);)
        if (token_is_keyword(consume_token(&cursor), "or case select with values table")) {
            increment_conjunct_count(query);
            return;
        }
    while (!is_at_end(&condition)) {
        TokenCursor conjunct = condition;
        for (int pending_and_count = 1;
             !is_at_end(&condition) &&
             (pending_and_count -= token_is_keyword(condition.token, "and")) > 0;)
            pending_and_count += token_is_keyword(consume_token(&condition), "between");
        conjunct.end = MIN(condition.token.start, condition.end);
        if (!is_at_end(&conjunct))
            parse_conjunct(query, conjunct, depth);
        consume_token(&condition);
    }
}

static void parse_table_reference(const QueryScope *query, TokenCursor cursor) {
    consume_keyword(&cursor, "only");
    SqlToken name = consume_token(&cursor);
    while (consume_symbol(&cursor, '.'))
        name = consume_token(&cursor);
    const bool has_alias = consume_keyword(&cursor, "as") ||
                           (!is_at_end(&cursor) && token_is_identifier(cursor.token) &&
                            !token_is_keyword(cursor.token, NON_ALIAS_KEYWORDS));
    const SqlToken alias = has_alias ? consume_token(&cursor) : name;
    /* A parenthesis here starts function arguments or column aliases. In both cases, the column
     * names are not those of the table `name`. */
    const bool is_table_name =
        token_is_identifier(name) && (is_at_end(&cursor) || !token_is_symbol(cursor.token, '('));
    const TableLookup lookup = {is_table_name ? token_decode_value(name) : g_strdup(""),
                                token_decode_value(alias),
                                g_array_new(FALSE, FALSE, sizeof(EqualityPredicate)), 0};
    g_array_set_clear_func(lookup.equalities, equality_clear);
    g_array_append_val(query->lookups, lookup);
}

/* Returns a cursor over the WHERE condition that starts at `cursor`. */
static TokenCursor create_condition_cursor(TokenCursor cursor) {
    TokenCursor condition = cursor;
    while (!is_at_end(&cursor) && !token_is_keyword(cursor.token, CONDITION_END_KEYWORDS) &&
           !token_is_symbol(cursor.token, ';'))
        consume_token(&cursor);
    condition.end = MIN(cursor.token.start, cursor.end);
    return condition;
}

static void parse_queries(GArray *lookups, TokenCursor cursor) {
    QueryScope query = {lookups, lookups->len};
    bool is_in_table_list = false;
    for (SqlToken previous_token = {0}, token; !is_at_end(&cursor); previous_token = token) {
        token = consume_token(&cursor);
        const bool starts_table_list =
            (token_is_keyword(token, "from") && !token_is_keyword(previous_token, "distinct")) ||
            token_is_keyword(token, "join") ||
            (token_is_keyword(token, "using") && !token_is_symbol(cursor.token, '(')) ||
            (token_is_keyword(token, "update") &&
             !token_is_keyword(previous_token, "for key do then"));
        if (token_is_keyword(token, "select perform delete insert merge conflict") ||
            token_is_symbol(token, ';') || (token_is_keyword(token, "update") && starts_table_list))
            query.first_index = lookups->len;
        is_in_table_list =
            starts_table_list || (is_in_table_list && query.first_index < lookups->len &&
                                  !token_is_keyword(token, "where set group order returning into"));
        if (!is_at_end(&cursor) &&
            (starts_table_list || (is_in_table_list && token_is_symbol(token, ','))))
            parse_table_reference(&query, cursor);
        else if (token_is_keyword(token, "where"))
            parse_condition(&query, create_condition_cursor(cursor), 0);
    }
}

static void parse_nested_queries(GArray *lookups, TokenCursor cursor, int depth) {
    parse_queries(lookups, cursor);
    while (!is_at_end(&cursor) && depth < MAX_NESTING_DEPTH) {
        const SqlToken token = consume_token(&cursor);
        if (token_is_symbol(token, '('))
            parse_nested_queries(lookups, create_group_cursor(token), depth + 1);
    }
}

GArray *sql_find_lookups(const char *code) {
    GArray *lookups = g_array_new(FALSE, FALSE, sizeof(TableLookup));
    g_array_set_clear_func(lookups, lookup_clear);
    parse_nested_queries(lookups, (TokenCursor){sql_read_token(code), code + strlen(code)}, 0);
    return lookups;
}

const EqualityPredicate *lookup_find_equality(const TableLookup *lookup, const char *column) {
    EACH_ITEM (const EqualityPredicate, equality, lookup->equalities)
        if (g_str_equal(equality->column, column))
            return equality;
    return nullptr;
}
