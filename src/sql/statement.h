/* Splits SQL text into statements and classifies each by its leading keywords. A Statement points
 * into the text, which must outlive it, and needs no cleanup. */
#pragma once

#include "base/base.h"

typedef enum : uint8_t {
    STATEMENT_QUERY, /* SELECT, VALUES, TABLE, or WITH, which may also write */
    STATEMENT_WRITE, /* INSERT, UPDATE, DELETE, MERGE */
    STATEMENT_BEGIN,
    STATEMENT_COMMIT,
    STATEMENT_ROLLBACK,
    STATEMENT_SAVEPOINT,
    STATEMENT_RELEASE,
    STATEMENT_ROLLBACK_TO,
    STATEMENT_PREPARE_TRANSACTION,
    STATEMENT_FINISH_PREPARED,
    STATEMENT_SET,
    STATEMENT_SET_LOCAL,             /* SET LOCAL, SET TRANSACTION */
    STATEMENT_SET_WITH_SIDE_EFFECTS, /* SET CONSTRAINTS, SET TRANSACTION SNAPSHOT */
    STATEMENT_RESET,                 /* RESET, DISCARD */
    STATEMENT_SHOW,
    STATEMENT_LOCK,
    STATEMENT_TRUNCATE,
    STATEMENT_CALL,
    STATEMENT_DO,
    STATEMENT_PREPARE, /* PREPARE, DEALLOCATE */
    STATEMENT_DECLARE,
    STATEMENT_INDIRECT, /* EXECUTE, EXPLAIN, FETCH, MOVE, CLOSE */
    STATEMENT_LISTEN,   /* LISTEN, UNLISTEN */
    STATEMENT_NOTIFY,
    STATEMENT_COPY,
    STATEMENT_LOAD,
    STATEMENT_DROP,
    STATEMENT_DDL, /* any other statement, including maintenance commands */
} StatementKind;

typedef struct {
    StatementKind kind;
    const char *start;
    const char *end;    /* end of the last token */
    const char *next;   /* end of the semicolon, or of the text if there is none */
    bool is_terminated; /* a semicolon follows the statement */
    bool is_chained;    /* COMMIT or ROLLBACK AND CHAIN */
} Statement;

/* Stores the first statement at or after `text` in `*statement`. Returns false if there is none. */
bool statement_read_next(const char *text, Statement *statement);

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define EACH_STATEMENT(statement, text)                                                            \
    for (Statement statement = {.next = (text)};                                                   \
         statement_read_next((statement).next, &(statement));)

/* Returns the text of `statement` without its semicolon. The caller frees the result. */
char *statement_copy_text(const Statement *statement);

/* Returns true if `statement` accepts literals but no expressions, as SET does. */
bool statement_needs_literals(const Statement *statement);

/* Returns true if a statement of `kind` takes no snapshot and no lock, because it only begins a
 * transaction, creates a savepoint, or sets or shows a setting. */
bool statement_is_snapshot_free(StatementKind kind);

bool statement_is_transaction_end(StatementKind kind);
bool statement_is_copy_from_stdin(const Statement *statement);

/* Returns true if `text` commits a transaction when it succeeds. `in_transaction` and
 * `transaction_failed` describe the session before `text` is sent. */
bool sql_can_commit_transaction(const char *text, bool in_transaction, bool transaction_failed);

/* Returns true if `text` ends one transaction and continues in another. */
bool sql_has_multiple_transactions(const char *text);

/* Returns true if the timeout `setting`, such as "lock_timeout", is enabled during any statement of
 * `text` that can block. `is_enabled` is the timeout's state before `text` runs. */
bool sql_is_timeout_enabled(const char *text, const char *setting, bool is_enabled);

/* Returns true if `text` sets a timeout of at most 10 ms or signals a backend. isolationtester
 * never reports a step as waiting if the step is canceled that quickly. */
bool sql_can_cancel_immediately(const char *text);

/* Returns true if sending the statements of `text` separately, with BEGIN and COMMIT around each
 * implicit transaction, is equivalent to sending `text` as one query. */
bool sql_can_split_statements(const char *text, bool in_transaction);
