/* A parsed spec. A Spec owns everything that it points to and is immutable after parsing, so
 * threads can share it. */
#pragma once

#include "base/scheduler_action.h"
#include "base/source_file.h"
#include "sql/sql_references.h"

constexpr int MAX_STEP_COUNT = 10000;
constexpr int MAX_INCLUDE_DEPTH = 16;
constexpr int MAX_VARIANT_COUNT = 10000;
constexpr int MAX_RETRY_COUNT = 10000;
constexpr int MAX_STATUS_CODE = 599;

typedef enum : uint8_t {
    VARIABLE_DECLARED, /* declared by `into` or `pick` */
    VARIABLE_COPY,
    VARIABLE_ATTEMPT,
    VARIABLE_ROW_COUNT,
    VARIABLE_SQLSTATE,
    VARIABLE_NOTIFICATIONS,
    VARIABLE_PID,
    VARIABLE_STATUS,
    VARIABLE_SUCCEEDED,
    VARIABLE_UNKNOWN,
} VariableKind;

/* Returns true if a variable of `kind` is a sum over sessions, not a value of one session. */
static inline bool variable_is_request_counter(VariableKind kind) {
    return kind == VARIABLE_SUCCEEDED || kind == VARIABLE_UNKNOWN;
}

/* One :name placeholder in an SQL block. */
typedef struct {
    size_t start_offset, end_offset;
    VariableKind kind;
    BitSet sessions; /* the sessions that own the variable; 0 for the session that runs the SQL */
    int variable_index; /* index into that session's SessionDef.variables */
    bool needs_literal; /* the statement accepts no parameters, as with SET */
} Placeholder;

typedef struct {
    const char *text;
    SourcePosition position;
    GPtrArray *placeholders; /* Placeholder, in order */
    SqlSummary summary;
} SqlBlock;

bool sql_block_has_variable(const SqlBlock *sql, VariableKind kind);

/* Returns the source position of `pointer`, which points into `sql->text`. */
static inline SourcePosition sql_block_get_position(const SqlBlock *sql, const char *pointer) {
    return (SourcePosition){sql->position.source, sql->position.pointer + (pointer - sql->text)};
}

typedef struct {
    const char *name;
    bool is_picked;
    int first_capture_step; /* the index of the first step that captures the variable */
} SessionVariable;

typedef struct {
    int first_variable_index, variable_count;
    int64_t min_value, max_value;
    bool is_distinct;
    double zipf_exponent; /* 0 for a uniform distribution */
} PickClause;

/* A command for `sh -c`. */
typedef struct {
    const char *text;
    SourcePosition position;
} ShellCommand;

/* An HTTP request. The parts are not SQL, but use SqlBlock for their placeholders. */
typedef struct {
    const char *method;
    SqlBlock *path;
    GPtrArray *headers;
    SqlBlock *body; /* may be nullptr */
} HttpRequest;

typedef struct {
    const char *name;
    SourcePosition position;
    SqlBlock *sql; /* empty if the step has `exec_command` or `http_request` */
    const ShellCommand *exec_command;
    const HttpRequest *http_request;
    SqlBlock *when_condition;
    SqlBlock *retry_condition;
    SqlBlock *until_condition;
    GPtrArray *caught_sqlstates; /* SQLSTATEs */
    GPtrArray *into_variables;   /* indexes into SessionDef.variables, by GINT_TO_POINTER */
    bool is_restart_point;
    bool can_drop;
    bool is_whole;
} Step;

static inline bool step_has_application(const Step *step) {
    return step->exec_command || step->http_request;
}

/* A `session` declaration. It yields one Session, or one Session per copy. */
typedef struct {
    const char *name;
    SourcePosition position;
    int copy_count; /* 0 without a `copies` clause */
    BitSet sessions;
    int max_retry_count;
    GPtrArray *retry_sqlstates; /* SQLSTATEs */
    int weight;
    bool is_on_standby;
    bool can_drop;
    bool stops_on_error;
    const char *role; /* may be nullptr */
    GPtrArray *picks;
    GPtrArray *variables;
    const ShellCommand *serve_command; /* may be nullptr */
    bool has_application;              /* at least one step runs an application */
    SqlBlock *setup;
    GPtrArray *steps;
    SqlBlock *answer;
    SqlBlock *teardown;
} SessionDef;

typedef struct {
    const char *name;
    const SessionDef *def;
    int index;
    int copy_number;
    GPtrArray *step_names; /* the names of def->steps, with the copy number appended */
} Session;

typedef enum : uint8_t {
    STEP_MARKER_ONCE,
    STEP_MARKER_BLOCKING_STEP,
    STEP_MARKER_NOTICES
} StepMarkerKind;

/* A marker of the isolationtester format, which delays the report of a step's completion. */
typedef struct {
    StepMarkerKind kind;
    int session_index, step_index, notice_count;
} StepMarker;

typedef struct {
    SchedulerAction action;
    bool is_victim;
    bool has_application;
    GPtrArray *markers;
} PermutationItem;

typedef struct {
    SourcePosition position;
    const char *text; /* the source text, on one line */
    GPtrArray *items;
    bool has_pauses;
    bool has_setups;
} Permutation;

typedef struct {
    const char *name;
    SourcePosition position;
    SqlBlock *sql;
    bool expects_no_rows;
    bool is_checked_throughout;
} Invariant;

typedef enum : uint8_t {
    CLAIM_SUCCEEDS,
    CLAIM_FAILS,
    CLAIM_WAITS,
    CLAIM_AFFECTS,
    CLAIM_RETURNS,
    CLAIM_BREAKS,
    CLAIM_HOLDS,
    CLAIM_ANOMALY,
    CLAIM_SQL,
} ClaimKind;

/* Returns true if the subject of `claim` is a step or a session. */
static inline bool claim_has_session_subject(ClaimKind claim) {
    return claim == CLAIM_SUCCEEDS || claim == CLAIM_FAILS || claim == CLAIM_WAITS ||
           claim == CLAIM_AFFECTS || claim == CLAIM_RETURNS;
}

typedef enum : uint8_t {
    ANOMALY_NONE,
    ANOMALY_LOST_UPDATE,
    ANOMALY_WRITE_SKEW,
    ANOMALY_READ_SKEW,
    ANOMALY_NON_REPEATABLE_READ,
    ANOMALY_PHANTOM,
    ANOMALY_READ_ONLY,
    ANOMALY_OTHER,
    ANOMALY_COUNT,
} AnomalyKind;

const char *anomaly_get_name(AnomalyKind anomaly);

constexpr BitSet ALL_ANOMALIES = (BIT(ANOMALY_COUNT) - 1) & ~BIT(ANOMALY_NONE);

typedef enum : uint8_t { EXPECT_ALWAYS, EXPECT_SOMETIMES, EXPECT_NEVER } ExpectationMode;

typedef enum : uint8_t { QUANTIFIER_ALL, QUANTIFIER_ANY, QUANTIFIER_ONE } Quantifier;

typedef struct {
    const char *text;
    SourcePosition position;
    BitSet levels;                  /* 0 for every level */
    const Permutation *permutation; /* nullptr for all schedules */
    ExpectationMode mode;
    ClaimKind claim;
    Quantifier quantifier;
    BitSet sessions;
    int step_index; /* STEP_ANY if the subject is a session */
    GPtrArray *sqlstates;
    BitSet blockers; /* the sessions that `waits for` names */
    int64_t row_count;
    int invariant_index;
    AnomalyKind anomaly; /* ANOMALY_NONE for any kind */
    SqlBlock *sql;
    SqlBlock *condition;
} Expectation;

/* One block of the main setup: SQL, the path of a file, or a command. */
typedef struct {
    SqlBlock *sql;
    const char *path;
    const ShellCommand *command;
    SourcePosition position;
} SetupBlock;

typedef enum : uint8_t { STANDBY_NONE, STANDBY_ASYNC, STANDBY_SYNC } StandbyMode;

typedef struct {
    const char *name;
    const char *value;
} VariantBinding;

typedef struct {
    const char *path;
    const char *header_comment; /* the comment at the start of the file */
    GPtrArray *bindings;        /* VariantBinding, one for each `for` name */
    bool is_extended;           /* the spec uses syntax that isolationtester lacks */
    bool has_application;       /* at least one step runs an application */
    bool has_commands;          /* a step or the setup runs a shell command */
    BitSet levels;
    StandbyMode standby_mode;
    GPtrArray *requirements; /* SqlBlock */
    GPtrArray *setups;
    SqlBlock *teardown;
    GPtrArray *session_defs;
    GPtrArray *sessions;
    GPtrArray *invariants;
    GPtrArray *permutations;
    GPtrArray *expectations;
    GPtrArray *allowed_sqlstates;
    bool allowed_statuses[MAX_STATUS_CODE + 1];
    BitSet allowed_anomalies;
    bool allows_unfinished;
    const Permutation *schedule; /* the parsed `schedule` argument of the loader; may be nullptr */

    GPtrArray *owned_allocations; /* the memory blocks that spec_free() frees */
    GPtrArray *owned_arrays;
    GPtrArray *sources;
} Spec;

Spec *spec_new(const char *path);
void spec_free(Spec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spec, spec_free)

static inline const Session *spec_get_session(const Spec *spec, int index) {
    return spec->sessions->pdata[index];
}

static inline const Step *session_def_get_step(const SessionDef *def, int index) {
    return def->steps->pdata[index];
}

/* Returns the SQL of `step`, which may be STEP_SETUP or STEP_TEARDOWN, or nullptr if `def` has no
 * such block. */
const SqlBlock *session_def_get_sql(const SessionDef *def, int step);
const char *session_get_step_name(const Session *session, int step);

/* Returns the PickClause that assigns the variable with index `variable`, or nullptr. */
const PickClause *session_def_find_pick(const SessionDef *def, int variable);

/* Returns the int64_t values of `pick` that `pgweave run` explores, in ascending order. The caller
 * unrefs the array. */
GArray *pick_list_candidate_values(const PickClause *pick);

/* Returns every SqlBlock that the sessions of `def` send or evaluate. The caller unrefs the
 * array. */
GPtrArray *session_def_list_blocks(const SessionDef *def);
/* Returns the conditions and the answer of `def`, which are evaluated outside the session's
 * connection. The caller unrefs the array. */
GPtrArray *session_def_list_expressions(const SessionDef *def);

/* Returns the SqlBlocks of the invariants and expectations of `spec`. The caller unrefs the
 * array. */
GPtrArray *spec_list_assertion_blocks(const Spec *spec);

/* Returns true if `expectation` applies to the schedules of `permutation` at `level`. */
bool expectation_is_applicable(const Expectation *expectation, IsolationLevel level,
                               const Permutation *permutation);

/* Returns the path of `spec`, followed by its `for` bindings in brackets if it has any. The caller
 * frees the string. */
char *spec_format_label(const Spec *spec);
/* Returns the names of `sessions`, separated by commas. The caller frees the string. */
char *spec_format_session_names(const Spec *spec, BitSet sessions);

bool sqlstate_is_in_list(const GPtrArray *sqlstates, const char *sqlstate);

static inline bool spec_is_status_allowed(const Spec *spec, int status) {
    return status >= 0 && status <= MAX_STATUS_CODE && spec->allowed_statuses[status];
}
