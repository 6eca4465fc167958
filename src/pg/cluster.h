/* Creates data directories. initdb runs once for each PostgreSQL build and ClusterConfig, and its
 * result is cached under a file lock. Errors are ERROR_SERVER. */
#pragma once

#include "pg/temp_directory.h"

typedef struct {
    const char *bindir;
    const char *superuser;
    const char *locale;           /* nullptr for the environment's locale */
    const char *encoding;         /* nullptr for the locale's encoding */
    bool has_small_wal_segments;  /* 1 MiB segments, which are faster to copy */
    char *const *extra_arguments; /* a null-terminated list for initdb; may be nullptr */
} ClusterConfig;

/* Copies one cluster to each of the `count` paths in `directories`, which must not exist. */
[[nodiscard]] bool cluster_create_data_directories(const ClusterConfig *config,
                                                   char *const *directories, int count,
                                                   GError **error);
