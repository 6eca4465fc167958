/* Implements the Client that executes a session's steps as the spec lists them. A SqlClient borrows
 * its session, fixture and bindings, and is freed through its `free` method. */
#pragma once

#include "session/client.h"
#include "session/session_request.h"

typedef struct {
    Client client;
    const Session *session;
    const Fixture *fixture;
    VariableBindings *bindings;
    SessionRequest request;
    /* For each variable, the earliest execution that its value depends on. */
    const StepExecution **variable_sources;
    const StepExecution *last_execution; /* the last step executed in the current attempt */
} SqlClient;

/* Returns a client that publishes its variables in `bindings`, which all sessions share. */
Client *sql_client_new(const Session *session, const Fixture *fixture, VariableBindings *bindings);

/* Initializes the SqlClient that is the first member of another Client, which delegates the spec's
 * SQL blocks to SQL_CLIENT_METHODS. */
void sql_client_init(SqlClient *self, const Session *session, const Fixture *fixture,
                     VariableBindings *bindings);

extern const ClientMethods SQL_CLIENT_METHODS;
