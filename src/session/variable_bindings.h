/* Resolves a spec's variables, substitutes their values into SQL, and evaluates conditions.
 *
 * A VariableBindings borrows its connection and is used by one thread. Several of them may share a
 * connection under `connection_mutex`. `own_variables` are the variables of the session that
 * contains the SQL, or nullptr outside a session. A function that fails sets `error` and returns
 * false or nullptr. */
#pragma once

#include "pg/connection.h"
#include "spec/spec.h"

#include <pthread.h>

typedef struct {
    char *text;        /* nullptr for SQL NULL */
    uint32_t type_oid; /* 0 while the variable is unset */
} VariableValue;

/* The declared and built-in variables of one session. */
typedef struct {
    VariableValue *declared_values;
    int copy_number, attempt, pid;
    int status;        /* NO_STATUS until an application has responded */
    int64_t row_count; /* -1 if the last step reported no row count */
    char sqlstate[6];  /* "" if the last step had no error */
    int64_t notification_count;
} SessionVariables;

typedef struct {
    Connection *connection; /* evaluates conditions outside any session's transaction */
    pthread_mutex_t
        *connection_mutex; /* guards `connection` if threads share it; otherwise nullptr */
    const SessionVariables *session_variables[MAX_SESSION_COUNT];
    int64_t success_counts[MAX_SESSION_COUNT];
    int64_t unknown_outcome_counts[MAX_SESSION_COUNT];
    BitSet redirected_generators; /* the value generators that deterministic functions replace */
    GHashTable *type_names;
    GHashTable *condition_cache; /* maps the SQL of a constant condition to its result */
} VariableBindings;

void bindings_init(VariableBindings *bindings);
void bindings_clear(VariableBindings *bindings);
/* Clears the cached type names and condition results. Call after setup has run again, because
 * user-defined types then have new OIDs. */
void bindings_invalidate_caches(VariableBindings *bindings);

constexpr int NUMBER_BUFFER_SIZE = 24;
/* Returns the value of `placeholder`. The value's text is borrowed from the variable or from
 * `buffer`. */
VariableValue bindings_get_value(const VariableBindings *bindings, const Placeholder *placeholder,
                                 const SessionVariables *own_variables,
                                 char buffer[NUMBER_BUFFER_SIZE]);

/* Returns the text of `sql` with a typed literal for each placeholder. The caller frees the
 * result. */
[[nodiscard]] char *bindings_render_sql(VariableBindings *bindings, const SqlBlock *sql,
                                        const SessionVariables *own_variables, GError **error);
/* Renders `sql` like bindings_render_sql(), for execution on `bindings->connection`: also redirects
 * value generators, and seeds random() if `sql` calls it. */
[[nodiscard]] char *bindings_render_check_sql(VariableBindings *bindings, const SqlBlock *sql,
                                              const SessionVariables *own_variables,
                                              GError **error);

[[nodiscard]] bool bindings_evaluate_condition(VariableBindings *bindings,
                                               const SqlBlock *condition,
                                               const SessionVariables *own_variables, bool *is_true,
                                               GError **error);

/* Returns the borrowed name of `type` for use in a cast, or "" if the type is a pseudo-type or is
 * invisible to `bindings->connection`. */
[[nodiscard]] const char *bindings_get_type_name(VariableBindings *bindings, uint32_t type,
                                                 GError **error);

/* Returns the value of `expression` as one row. The caller unrefs the result. */
[[nodiscard]] Rows *bindings_evaluate_expression(VariableBindings *bindings,
                                                 const SqlBlock *expression,
                                                 const SessionVariables *own_variables,
                                                 GError **error);

/* Sets `*text` to `column` of the first row of `result`, in a format that is independent of
 * DateStyle and IntervalStyle. The caller frees `*text`. */
[[nodiscard]] bool bindings_normalize_value(VariableBindings *bindings,
                                            const StatementResult *result, int column, char **text,
                                            GError **error);
