/* A streaming standby of a private server. Every function waits for an LSN or a server state, never
 * for a fixed time. Errors are ERROR_SERVER. */
#pragma once

#include "pg/private_server.h"

typedef struct {
    PrivateServer *server;
    Connection *control; /* the control connection to the standby */
    Connection *primary; /* a borrowed connection to the primary */
    pid_t
        stopped_sender_pid; /* the suspended WAL sender while replication is paused; otherwise 0 */
    bool is_replay_paused;
} StandbyServer;

/* Takes ownership of `server`, which was created together with `primary` and is not yet started. */
[[nodiscard]] StandbyServer *standby_start_server(PrivateServer *server,
                                                  const PrivateServer *primary,
                                                  const PrivateServerConfig *config,
                                                  GError **error);
[[nodiscard]] bool standby_wait_for_streaming(StandbyServer *standby, Connection *primary,
                                              bool is_synchronous, GError **error);
void standby_free(StandbyServer *standby);

/* Waits until the standby has received and replayed all WAL that paused replication or replay
 * allows. */
[[nodiscard]] bool standby_wait_for_lsn(StandbyServer *standby, GError **error);
[[nodiscard]] bool standby_pause_replication(StandbyServer *standby, bool should_pause,
                                             GError **error);
[[nodiscard]] bool standby_pause_replay(StandbyServer *standby, bool should_pause, GError **error);

/* Kills `primary`, which loses its unsent WAL, and promotes the standby. */
[[nodiscard]] bool standby_perform_failover(StandbyServer *standby, PrivateServer *primary,
                                            GError **error);
