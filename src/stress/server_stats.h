/* Measures a load on the server: lock waits, WAL volume, dead tuples and CPU time. The functions
 * query the fixture's control connection, so only the supervising thread may call them. */
#pragma once

#include "checker/findings.h"
#include "fixture/fixture.h"

typedef struct {
    const Fixture *fixture;
    int64_t wal_position;
    double cpu_seconds;
    int64_t sample_count, lock_waiter_count;
} ServerStats;

[[nodiscard]] bool server_stats_begin_measurement(ServerStats *stats, const Fixture *fixture,
                                                  GError **error);
[[nodiscard]] bool server_stats_sample_lock_waits(ServerStats *stats, GError **error);
/* Stores the measurements in `findings`. Call after the clients have disconnected, because only
 * then are their backends sure to have flushed statistics. `retained_connection_count` is the
 * number of pgweave's connections that remain open. */
[[nodiscard]] bool server_stats_end_measurement(const ServerStats *stats, LoadFindings *findings,
                                                int retained_connection_count, GError **error);

/* Fails if the server cannot accept `connection_count` more connections. `client_count` appears in
 * the error message. */
[[nodiscard]] bool server_stats_check_capacity(const Fixture *fixture, int connection_count,
                                               int client_count, GError **error);
