/* Builds the ExecutionSegments of one connection from the footprints of its statements and the rows
 * that they report. If a report is missing, as after an error, the statement's footprint is used
 * instead. A log holds references to its footprints and borrows its trace. One thread at a time may
 * use a log. */
#pragma once

#include "trace/trace.h"

typedef struct {
    Trace *trace;
    ExecutionSegment segment; /* the open segment, if its `execution` is not nullptr */
    GArray *accesses;
    const Footprint *statement_footprint; /* of the most recently started statement */
    Footprint *outer_footprint; /* the union of the footprints of the enclosing statements */
    GArray *pending_checks;     /* foreign key checks that run at the end of the statement */
    GArray *blocked_accesses;   /* the accesses of the previous segment, if it ended blocked */
    bool is_resuming;           /* the previous segment ended blocked */
    bool is_instrumented;       /* the statement reports the rows that it writes */
    bool is_loop;               /* the current statement continues after its nested statements */
    bool has_locking_query;     /* a row-locking query has started in the outermost statement */
    bool is_statement_start;    /* the next segment is the statement's first */
    bool has_write_intent;      /* the open segment has reported the row that it will write */
    bool has_nested_statement;  /* another statement has started inside the outermost */
} AccessLog;

void access_log_init(AccessLog *log);
void access_log_clear(AccessLog *log);

/* Starts a top-level statement, which the client sent, in the next segment. */
void access_log_start_statement(AccessLog *log, const Footprint *statement, bool is_instrumented);

/* Starts a statement inside a function in the next segment. `is_loop` is true if the statement
 * continues after its nested statements. */
void access_log_start_inner_statement(AccessLog *log, const Footprint *statement, bool is_loop);

/* Records that the running statement writes the table `object`, which its text may not name, as in
 * a cascade. */
void access_log_add_write_target(AccessLog *log, uint64_t object);

void access_log_open_segment(AccessLog *log, Trace *trace, const StepExecution *execution);

/* Records an access that was observed in the open segment. */
void access_log_add_access(AccessLog *log, DataAccess access);

/* Appends a row to the open segment, and takes over its texts. */
void access_log_add_row_report(AccessLog *log, RowReport report);

/* Records an access of a foreign key check that runs at the end of the statement. */
void access_log_add_pending_check(AccessLog *log, DataAccess access);

typedef enum : uint8_t {
    SEGMENT_END_STATEMENT,    /* the statement ends, or a nested statement starts */
    SEGMENT_END_BEFORE_LOCKS, /* a query that locks rows is about to start */
    SEGMENT_END_BEFORE_WRITE, /* a table write or an advisory lock is imminent */
    SEGMENT_END_ROW_LOCKED,
    SEGMENT_END_ROW_WRITTEN,
    SEGMENT_END_BLOCKED,
    SEGMENT_END_FAILED,
} SegmentEndReason;

/* Appends the open segment to the trace and returns it, so that the caller can set the fields that
 * describe the transaction's outcome. */
ExecutionSegment *access_log_close_segment(AccessLog *log, SegmentEndReason end_reason);
