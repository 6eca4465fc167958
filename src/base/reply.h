/* The results of SQL statements and the changes to tables, as plain data that does not depend on
 * libpq. Each structure owns its strings and holds a reference to its Rows. */
#pragma once

#include "base/rows.h"

/* The result of one statement: a command tag with optional rows, or an error. */
typedef struct {
    char *tag;
    Rows *rows;
    char sqlstate[6]; /* "" if the statement succeeded */
    char *severity;   /* nullptr if the error comes from libpq and not from the server */
    char *message;
    char *detail;
    char *hint;
    /* SET LOCAL statements that reproduce the date and interval formats of `rows`; nullptr if those
     * formats parse the same in every session. */
    char *date_style_sql;
    int error_position; /* 1-based character offset in the SQL; 0 if unknown */
    bool is_timeout;    /* the error comes from a timeout or a cancel request, not NOWAIT */
    bool is_deadlock;   /* the error comes from the deadlock detector, not RAISE */
} StatementResult;

StatementResult *statement_result_new_error(const char *sqlstate, const char *message);
void statement_result_free(StatementResult *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StatementResult, statement_result_free)

/* Returns the row count at the end of the command tag, or -1 if the tag has none. */
int64_t statement_result_get_row_count(const StatementResult *result);

/* The StatementResult elements for one block of SQL. A complete reply has at least one element, and
 * only the last can be an error. */
typedef GPtrArray Reply;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reply, g_ptr_array_unref)

Reply *reply_new(void);
const StatementResult *reply_get_last_result(const Reply *reply);
/* Returns the failed result, or nullptr if every statement succeeded or `reply` is nullptr. */
const StatementResult *reply_get_error(const Reply *reply);
bool reply_has_tag(const Reply *reply, const char *tag);

typedef enum : uint8_t { TRANSACTION_IDLE, TRANSACTION_OPEN, TRANSACTION_FAILED } TransactionStatus;

/* The difference between a table's contents after setup and its current contents. */
typedef struct {
    char *name;
    Rows *initial_rows;
    BitSet primary_key_columns; /* column indexes; 0 if the table has no primary key */
    /* True for a large table, whose `initial_rows` holds only the rows that changed or moved. */
    bool is_partial;
    Rows *removed_rows;
    Rows *added_rows;
} TableChange;

void table_change_free(TableChange *change);
/* Returns `initial_rows` without `removed_rows` and with `added_rows`. */
Rows *table_change_compute_final_rows(const TableChange *change);
