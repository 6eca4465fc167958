/* Tracks which SQL clause each token belongs to. The caller zero-initializes a ClauseTracker and
 * passes it every token in order. A tracker needs no cleanup. */
#pragma once

#include "sql/lexer.h"

typedef enum : uint8_t {
    CLAUSE_TABLES, /* a table list or an unknown clause; a name may denote a table */
    CLAUSE_JOIN_CONDITION,
    CLAUSE_OUTPUT,    /* the output list of SELECT or RETURNING */
    CLAUSE_VARIABLES, /* the targets of INTO: PL/pgSQL variables, or a new table */
    CLAUSE_INSERT_TARGET,
    CLAUSE_VALUES,
    CLAUSE_SET,
    CLAUSE_EXPRESSION,
} ClauseKind;

constexpr int MAX_CLAUSE_DEPTH = 32;

typedef struct {
    int depth; /* number of open parentheses and brackets */
    SqlToken previous_token;
    struct {
        ClauseKind clause;
        int depth; /* the tracker's `depth` at the start of `clause` */
    } frames[MAX_CLAUSE_DEPTH];
} ClauseTracker;

void clause_tracker_consume_token(ClauseTracker *tracker, SqlToken token);

/* Returns the clause of the last consumed token, or CLAUSE_TABLES beyond MAX_CLAUSE_DEPTH. */
ClauseKind clause_tracker_get_clause(const ClauseTracker *tracker);
