/* Narrows the accesses of a footprint from whole tables to the keys that its SQL selects. The keys
 * are used only to explain failures: the search never reads them. Two other results do reach the
 * search: Footprint.reads_one_row, and the removal of ACCESS_KEY_CHANGE from an UPDATE that assigns
 * no key column. Errors are those of the connection. One thread at a time may use a Narrower. */
#pragma once

#include "catalog/dependency_closure.h"
#include "trace/row_keys.h"

typedef struct Narrower Narrower;

/* `spec_closure` covers all SQL that runs after setup. The narrower borrows it until it is freed or
 * narrower_set_closure() replaces the closure. */
Narrower *narrower_new(const DependencyClosure *spec_closure);
void narrower_free(Narrower *narrower);
void narrower_set_closure(Narrower *narrower, const DependencyClosure *spec_closure);

/* Reads the keys of the tables that satisfy `condition`, an SQL expression over the pg_class row
 * `c`. Without this call, the narrower reads the keys of the tables in its closure on first use. */
[[nodiscard]] bool narrower_read_keys(Narrower *narrower, Connection *connection,
                                      const char *condition, GError **error);

/* Returns the value for NarrowingRequest.candidates: the tables of `closure` that the SQL text
 * references directly, and that no view, function or trigger references. The caller unrefs the
 * array. */
GArray *narrower_list_candidates(const DependencyClosure *closure);

typedef struct {
    const Footprint *footprint;
    const GArray *candidates;
    const char *text_with_values;
    /* If this is false, no rows are reported, so the footprint must also cover the written rows. */
    bool is_instrumented;
    /* If this is true, no session is running, so the narrower may query rows. */
    bool is_about_to_be_sent;

    /* The result, which the caller unrefs. It is nullptr if no table can be narrowed. */
    Footprint *narrowed_footprint;
    /* True if the result depends on the current rows, and therefore must not be cached. */
    bool depends_on_rows;
} NarrowingRequest;

/* Sets `request->narrowed_footprint` and `request->depends_on_rows`, which the caller has
 * zero-initialized. Returns false and sets `error` if the query for the keys fails. */
[[nodiscard]] bool narrower_narrow_footprint(Narrower *narrower, Connection *connection,
                                             NarrowingRequest *request, GError **error);
