/* Temporary directories for private servers, and the operating system account that owns them.
 * Errors are ERROR_SERVER. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

typedef struct {
    uid_t uid;
    gid_t gid;
} OsAccount;

/* Returns the account under which private servers run: the current user or, because PostgreSQL
 * refuses to run as root, an unassigned user id, which no other local user can access. */
OsAccount os_account_get_server_user(void);
/* Returns the account under which initdb runs. initdb requires an account that has a name. */
OsAccount os_account_get_initdb_user(void);
/* Switches from root to `account`. Call this function in a child process between fork and exec. */
void os_account_drop_privileges(const OsAccount *account);

typedef struct {
    char *path;
    int lock_fd; /* locked while the directory is in use */
} TempDirectory;

/* Creates a directory of mode 0700, on tmpfs if `prefer_memory` is true and enough space is free.
 * First removes the stale directories of killed runs. */
[[nodiscard]] TempDirectory *temp_directory_new(OsAccount owner, bool prefer_memory,
                                                GError **error);
void temp_directory_free(TempDirectory *directory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TempDirectory, temp_directory_free)

/* These two functions do not follow symbolic links. */
[[nodiscard]] bool directory_copy_tree(const char *source_path, const char *target_path,
                                       OsAccount owner, GError **error);
void directory_remove_tree(const char *path);
