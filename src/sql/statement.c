#include "sql/statement.h"

#include "sql/lexer.h"

static const struct {
    const char *first_words;
    StatementKind kind;
} STATEMENT_KEYWORDS[] = {
    {"select with values table", STATEMENT_QUERY},
    {"insert update delete merge", STATEMENT_WRITE},
    {"begin start", STATEMENT_BEGIN},
    {"commit end", STATEMENT_COMMIT},
    {"rollback abort", STATEMENT_ROLLBACK},
    {"savepoint", STATEMENT_SAVEPOINT},
    {"release", STATEMENT_RELEASE},
    {"set", STATEMENT_SET},
    {"reset discard", STATEMENT_RESET},
    {"show", STATEMENT_SHOW},
    {"lock", STATEMENT_LOCK},
    {"truncate", STATEMENT_TRUNCATE},
    {"call", STATEMENT_CALL},
    {"do", STATEMENT_DO},
    {"prepare deallocate", STATEMENT_PREPARE},
    {"declare", STATEMENT_DECLARE},
    {"execute explain fetch move close", STATEMENT_INDIRECT},
    {"listen unlisten", STATEMENT_LISTEN},
    {"notify", STATEMENT_NOTIFY},
    {"copy", STATEMENT_COPY},
    {"load", STATEMENT_LOAD},
    {"drop", STATEMENT_DROP},
};

static StatementKind classify_first_keyword(SqlToken first) {
    for (size_t i = 0; i < G_N_ELEMENTS(STATEMENT_KEYWORDS); i++)
        if (token_is_keyword(first, STATEMENT_KEYWORDS[i].first_words))
            return STATEMENT_KEYWORDS[i].kind;
    return first.kind == SQL_TOKEN_WORD ? STATEMENT_DDL : STATEMENT_QUERY;
}

static StatementKind classify_statement(SqlToken first, const char *end) {
    const StatementKind kind = classify_first_keyword(first);
    const SqlToken second = sql_read_token(first.end), third = sql_read_token(second.end);
    const bool ends_transaction = kind == STATEMENT_COMMIT || kind == STATEMENT_ROLLBACK;
    if (ends_transaction && token_is_keyword(second, "prepared"))
        return STATEMENT_FINISH_PREPARED;
    if (kind == STATEMENT_ROLLBACK && sql_contains_keyword(first.end, end, "to"))
        return STATEMENT_ROLLBACK_TO;
    if (kind == STATEMENT_PREPARE && token_is_keyword(second, "transaction") &&
        !token_is_keyword(third, "as"))
        return STATEMENT_PREPARE_TRANSACTION;
    if (kind == STATEMENT_SET &&
        (token_is_keyword(second, "constraints") || token_is_keyword(third, "snapshot")))
        return STATEMENT_SET_WITH_SIDE_EFFECTS;
    if (kind == STATEMENT_SET && token_is_keyword(second, "local transaction"))
        return STATEMENT_SET_LOCAL;
    return kind;
}

bool statement_read_next(const char *text, Statement *statement) {
    SqlToken token = sql_read_token(text);
    while (token_is_symbol(token, ';'))
        token = sql_read_token(token.end);
    const SqlToken first = token;
    *statement = (Statement){.start = first.start, .end = first.start};

    /* A semicolon does not end the statement inside parentheses, as in CREATE RULE, or inside BEGIN
     * ATOMIC ... END. */
    int paren_depth = 0, block_depth = 0;
    for (SqlToken previous = token; token.kind != SQL_TOKEN_END;
         previous = token, token = sql_read_token(token.end)) {
        if (token_is_symbol(token, ';') && paren_depth <= 0 && !block_depth) {
            statement->is_terminated = true;
            break;
        }
        paren_depth += token_is_symbol(token, '(') - token_is_symbol(token, ')');
        if (block_depth)
            block_depth += token_is_keyword(token, "case") - token_is_keyword(token, "end");
        else if (token_is_keyword(token, "atomic") && token_is_keyword(previous, "begin"))
            block_depth = 1;
        statement->end = token.end;
    }
    statement->next = token.end;
    statement->kind = classify_statement(first, statement->end);
    statement->is_chained =
        (statement->kind == STATEMENT_COMMIT || statement->kind == STATEMENT_ROLLBACK) &&
        sql_contains_keyword(first.end, statement->end, "chain") &&
        !sql_contains_keyword(first.end, statement->end, "no");
    return first.kind != SQL_TOKEN_END;
}

char *statement_copy_text(const Statement *statement) {
    return g_strndup(statement->start, (size_t)(statement->end - statement->start));
}

bool statement_needs_literals(const Statement *statement) {
    return statement->kind == STATEMENT_PREPARE_TRANSACTION ||
           token_is_keyword(sql_read_token_or_comment(statement->start),
                            "set notify commit rollback comment");
}

bool statement_is_snapshot_free(StatementKind kind) {
    return kind == STATEMENT_BEGIN || kind == STATEMENT_SAVEPOINT || kind == STATEMENT_SET ||
           kind == STATEMENT_SET_LOCAL || kind == STATEMENT_SHOW;
}

bool statement_is_transaction_end(StatementKind kind) {
    return kind == STATEMENT_COMMIT || kind == STATEMENT_ROLLBACK ||
           kind == STATEMENT_PREPARE_TRANSACTION;
}

bool statement_is_copy_from_stdin(const Statement *statement) {
    return statement->kind == STATEMENT_COPY &&
           sql_contains_keyword(statement->start, statement->end, "stdin");
}

bool sql_can_commit_transaction(const char *text, bool in_transaction, bool transaction_failed) {
    bool has_work = false;
    EACH_STATEMENT (statement, text) {
        if (statement.kind == STATEMENT_COMMIT)
            return !transaction_failed;
        in_transaction |= statement.kind == STATEMENT_BEGIN;
        has_work = statement.kind != STATEMENT_ROLLBACK;
    }
    return has_work && !in_transaction;
}

bool sql_has_multiple_transactions(const char *text) {
    bool has_ended = false;
    EACH_STATEMENT (statement, text) {
        if (has_ended || statement.is_chained)
            return true;
        has_ended = statement_is_transaction_end(statement.kind);
    }
    return false;
}

bool sql_is_timeout_enabled(const char *text, const char *setting, bool is_enabled) {
    EACH_STATEMENT (statement, text) {
        for (SqlToken token = sql_read_token_or_comment(statement.start);
             token.start < statement.end; token = sql_read_token(token.end)) {
            g_autofree char *name = token_decode_value(token);
            g_autofree char *value =
                g_str_equal(name, setting)
                    ? token_decode_value(sql_read_token(sql_read_token(token.end).end))
                    : nullptr;
            is_enabled = value ? g_ascii_strtod(value, nullptr) > 0 : is_enabled;
        }
        if (is_enabled && !statement_is_snapshot_free(statement.kind) &&
            statement.kind != STATEMENT_RESET)
            return true;
    }
    return false;
}

bool sql_can_cancel_immediately(const char *text) {
    return g_regex_match_simple("(lock|statement|transaction)_timeout[\\s',=to]+([0-9]|10)(?![0-9]|"
                                "\\s*s)|pg_(cancel|terminate)_backend",
                                text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

bool sql_can_split_statements(const char *text, bool in_transaction) {
    EACH_STATEMENT (statement, text) {
        const StatementKind kind = statement.kind;
        const bool needs_begin = statement.is_chained || kind == STATEMENT_SAVEPOINT ||
                                 kind == STATEMENT_RELEASE || kind == STATEMENT_ROLLBACK_TO;
        if (kind == STATEMENT_COPY || (needs_begin && !in_transaction))
            return false;
        in_transaction = statement_is_transaction_end(kind)
                             ? statement.is_chained
                             : in_transaction || kind == STATEMENT_BEGIN;
    }
    return true;
}
