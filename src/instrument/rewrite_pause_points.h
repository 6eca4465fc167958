/* The pause points that the SQL rewriter inserts, and the callbacks through which it registers
 * them. */
#pragma once

#include "sql/sql_references.h"

typedef enum : uint8_t {
    PAUSE_POINT_STATEMENT,     /* pause(N), before a statement of a function */
    PAUSE_POINT_DYNAMIC_SQL,   /* dynamic(N, text), before a statement that EXECUTE runs */
    PAUSE_POINT_SNAPSHOT,      /* pause(N), in a query that is about to lock rows */
    PAUSE_POINT_LOCKED_ROW,    /* locked(N, row), after a query has locked a row */
    PAUSE_POINT_ADVISORY_LOCK, /* in the wrapper of an advisory lock function */
    PAUSE_POINT_WRITE,         /* in a statement trigger */
    PAUSE_POINT_ROW,           /* in a row trigger */
    PAUSE_POINT_NEW_KEY,       /* in a row trigger; reports the new key and does not pause */
    PAUSE_POINT_OLD_KEY,       /* in a row trigger; reports the old key and does not pause */
} PausePointKind;

/* A pause point before a statement of a function or a DO block. */
typedef struct {
    const char *function_name; /* nullptr for a DO block */
    int line;                  /* 1-based line number in the body */
    const char *display_text;  /* the statement's source text */
    const char *code;          /* the code that runs between this pause point and the next */
    CodeKind code_kind;
    bool is_dynamic; /* the statement runs dynamic SQL with EXECUTE */
    bool is_loop;    /* the statement is a FOR loop, whose query resumes after each iteration */
} StatementPausePoint;

/* The ids of the pause points that all queries share. Registered pause points get higher ids. */
enum {
    SNAPSHOT_PAUSE_POINT_ID,
    LOCKED_ROW_PAUSE_POINT_ID,
    ADVISORY_LOCK_PAUSE_POINT_ID,
    FIXED_PAUSE_POINT_COUNT
};

typedef struct {
    /* Returns true if `code` may access the database, and therefore needs a pause point. */
    bool (*has_database_access)(void *context, const char *code, CodeKind kind);
    /* Registers `point` and returns its id. The strings of `point` are valid only during the
     * call. */
    int (*add_pause_point)(void *context, const StatementPausePoint *point);
    void *context;
} PausePointSink;
