/* Builds the environment of a child command from pgweave's own, so that the command connects to a
 * proxy and never to a real server. Each function takes ownership of an array in the format of
 * g_get_environ(), and returns an array that the caller frees with g_strfreev(). */
#pragma once

#include "base/base.h"

typedef struct {
    int port;
    const char *user, *password, *database;
    const char *server_password; /* the real server's password, or nullptr */
} ProxyCredentials;

/* Removes libpq's variables, the DSN, spec variables and every value that contains the server's
 * password from `inherited`, and adds the connection variables for `credentials`. */
char **environment_build_for_proxy(char **inherited, const ProxyCredentials *credentials);
char **environment_set_number(char **environment, const char *name, int number);
