/* Groups the executions of a trace into atomic blocks, and enumerates the serial orders of those
 * blocks. A history borrows the executions of its trace. */
#pragma once

#include "trace/run_plan.h"

constexpr int MAX_SERIAL_ORDER_COUNT = 720;

/* A sequence of executions that a serial order does not interleave: one compared transaction,
 * several dependent transactions of one session, or a whole request that has an `answer` or runs an
 * application. */
typedef struct {
    int session;
    int connection_index;        /* Blocks with the same index keep their relative order. */
    GArray *executions;          /* SerialExecution */
    int commit_event_index;      /* the event index of the block's last commit */
    int transaction_count;       /* the number of compared transactions */
    bool has_read_only_rollback; /* A compared transaction only read, and did not commit. */
} AtomicBlock;

typedef struct {
    GPtrArray *blocks; /* AtomicBlock, in commit order */
    bool is_serial;    /* No two transactions overlapped. */
    bool has_faults;
} TransactionHistory;

TransactionHistory *history_new(const Trace *trace);
void history_free(TransactionHistory *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TransactionHistory, history_free)

/* An `order` is an array of indexes into `history->blocks`. history_init_order() stores the first
 * order, which is the commit order as far as each session's program order allows.
 * history_advance_order() stores the next order, and returns false if there is none. */
void history_init_order(const TransactionHistory *history, int *order);
bool history_advance_order(const TransactionHistory *history, int *order);

/* Returns the SerialExecutions of `order`; if `session` >= 0, only those of that session. The
 * caller unrefs the array. */
GArray *history_collect_executions(const TransactionHistory *history, const int *order,
                                   int session);
/* Returns `order` as text, such as "alice, then bob, then alice". The caller frees the string. */
char *history_format_order(const TransactionHistory *history, const Trace *trace, const int *order);
