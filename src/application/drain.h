/* Returns applications to an idle state between schedules, wherever the last schedule stopped. */
#pragma once

#include "application/application_process.h"

/* Kills the commands of `processes`, an array of ApplicationProcess. An active HTTP request runs to
 * completion so that its server can be reused; if the request times out, the server is stopped. On
 * success, no connection has a transaction or a lock. */
[[nodiscard]] bool drain_applications(const GPtrArray *processes, GError **error);
