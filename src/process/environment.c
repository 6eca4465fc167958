#include "process/environment.h"

/* Returns true if `value` equals `secret` or contains `secret` as a URL or keyword password. Other
 * substrings do not match, because a password may be a common word. */
static bool contains_secret(const char *value, const char *secret) {
    g_autofree char *unescaped = g_uri_unescape_string(value, nullptr);
    g_autofree char *escaped = g_regex_escape_string(secret, -1);
    g_autofree char *pattern =
        g_strdup_printf("^%s$|:%s@|(?i:password)\\W{1,4}%s", escaped, escaped, escaped);
    return g_regex_match_simple(pattern, value, G_REGEX_RAW, 0) ||
           (unescaped && g_regex_match_simple(pattern, unescaped, G_REGEX_RAW, 0));
}

static bool is_excluded_variable(const char *entry, const char *secret) {
    const bool is_for_libpq = g_str_has_prefix(entry, "PG") && !g_str_has_prefix(entry, "PG_") &&
                              !g_str_has_prefix(entry, "PGWEAVE_");
    const char *equals = strchr(entry, '=');
    return is_for_libpq || g_str_has_prefix(entry, "PGWEAVE_DSN=") ||
           g_str_has_prefix(entry, "PGWEAVE_VAR_") ||
           (secret && *secret && equals && contains_secret(equals + 1, secret));
}

char **environment_set_number(char **environment, const char *name, int number) {
    g_autofree char *text = g_strdup_printf("%d", number);
    return g_environ_setenv(environment, name, text, TRUE);
}

char **environment_build_for_proxy(char **inherited, const ProxyCredentials *credentials) {
    char **next_retained = inherited;
    for (char **entry = inherited; *entry; entry++)
        if (is_excluded_variable(*entry, credentials->server_password))
            g_free(*entry);
        else
            *next_retained++ = *entry;
    *next_retained = nullptr;

    g_autofree char *user = g_uri_escape_string(credentials->user, nullptr, FALSE);
    g_autofree char *url =
        g_strdup_printf("postgresql://%s:%s@127.0.0.1:%d/%s", user, credentials->password,
                        credentials->port, credentials->database);
    const char *const values[][2] = {{"DATABASE_URL", url},
                                     {"PGHOST", "127.0.0.1"},
                                     {"PGUSER", credentials->user},
                                     {"PGPASSWORD", credentials->password},
                                     {"PGDATABASE", credentials->database}};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        inherited = g_environ_setenv(inherited, values[i][0], values[i][1], TRUE);
    return environment_set_number(inherited, "PGPORT", credentials->port);
}
