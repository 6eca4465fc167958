/* Implements the Client of a session whose steps run an application. Each statement that the
 * application sends is one StepExecution, and so is its response. An embedded SqlClient executes
 * the session's other steps. The client owns its ApplicationProcess. */
#pragma once

#include "application/application_process.h"
#include "session/client.h"

/* Returns a new client, and appends its ApplicationProcess to `processes`, which lists those of all
 * sessions. */
Client *application_client_new(const Session *session, Fixture *fixture, VariableBindings *bindings,
                               GPtrArray *processes);

/* Call before each schedule. A schedule with `is_warmup` is excluded from the determinism check,
 * and fails with ERROR_INPUT if a step sends no SQL. */
void application_client_set_warmup(Client *client, bool is_warmup);
