#include "pg/temp_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define LOCK_FILE_NAME "pgweave.lock"
#define TMPFS_DIRECTORY "/dev/shm"

constexpr int NOBODY_UID = 65534;
constexpr int MAX_SERVER_UID = 65520;      /* Most containers map only ids below 65536. */
constexpr int MAX_PARENT_PATH_LENGTH = 60; /* A socket path must fit into 107 bytes. */

constexpr uint64_t MIN_TMPFS_FREE_BYTES = UINT64_C(2) << 30;

static bool has_passwd_entry(uid_t user) {
    struct passwd entry, *found = nullptr;
    char buffer[4096];
    getpwuid_r(user, &entry, buffer, sizeof buffer, &found);
    return found != nullptr;
}

OsAccount os_account_get_server_user(void) {
    if (geteuid() != 0)
        return (OsAccount){geteuid(), getegid()};
    uid_t user = MAX_SERVER_UID;
    while (has_passwd_entry(user))
        user--;
    return (OsAccount){user, user};
}

OsAccount os_account_get_initdb_user(void) {
    return geteuid() == 0 ? (OsAccount){NOBODY_UID, NOBODY_UID} : os_account_get_server_user();
}

void os_account_drop_privileges(const OsAccount *account) {
    if (geteuid() == 0 && (setgroups(0, nullptr) || setgid(account->gid) || setuid(account->uid)))
        _exit(126);
}

static int remove_entry(const char *path, [[maybe_unused]] const struct stat *status,
                        [[maybe_unused]] int type, [[maybe_unused]] struct FTW *position) {
    remove(path);
    return 0;
}

void directory_remove_tree(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

[[nodiscard]] static bool copy_file(int input_fd, off_t size, const char *target_path,
                                    OsAccount owner) {
    const int output_fd = open(target_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_copied =
        output_fd >= 0 && (geteuid() != 0 || fchown(output_fd, owner.uid, owner.gid) == 0);
    for (off_t offset = 0; is_copied && offset < size;)
        is_copied = sendfile(output_fd, input_fd, &offset, (size_t)(size - offset)) > 0;
    return (output_fd < 0 || close(output_fd) == 0) && is_copied;
}

[[nodiscard]] static bool copy_entry(const char *source_path, const char *target_path,
                                     OsAccount owner) {
    struct stat status;
    const int input_fd = open(source_path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (input_fd < 0)
        return false;
    bool is_copied = fstat(input_fd, &status) == 0;
    if (is_copied && !S_ISDIR(status.st_mode)) {
        is_copied = copy_file(input_fd, status.st_size, target_path, owner);
    } else if (is_copied) {
        g_autoptr(GDir) directory = g_dir_open(source_path, 0, nullptr);
        is_copied = directory && mkdir(target_path, 0700) == 0;
        for (const char *name; is_copied && (name = g_dir_read_name(directory));) {
            g_autofree char *child_source_path = g_build_filename(source_path, name, nullptr);
            g_autofree char *child_target_path = g_build_filename(target_path, name, nullptr);
            is_copied = copy_entry(child_source_path, child_target_path, owner);
        }
        is_copied = is_copied && (geteuid() != 0 || chown(target_path, owner.uid, owner.gid) == 0);
    }
    close(input_fd);
    return is_copied;
}

bool directory_copy_tree(const char *source_path, const char *target_path, OsAccount owner,
                         GError **error) {
    return copy_entry(source_path, target_path, owner) ||
           error_set(error, ERROR_SERVER, "cannot copy a cluster to %s: %s", target_path,
                     g_strerror(errno));
}

/* Removes `path` only if that directory contains an unlocked lock file that belongs to the current
 * user and holds `name`. A matching directory name alone does not prove that pgweave created the
 * directory. */
static void remove_directory_if_stale(const char *path, const char *name) {
    g_autofree char *lock_path = g_build_filename(path, LOCK_FILE_NAME, nullptr);
    const int lock_fd = open(lock_path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (lock_fd < 0)
        return;
    struct stat status;
    char stored_name[32] = "";
    if (fstat(lock_fd, &status) == 0 && status.st_uid == geteuid() &&
        read(lock_fd, stored_name, sizeof stored_name - 1) > 0 && g_str_equal(stored_name, name) &&
        flock(lock_fd, LOCK_EX | LOCK_NB) == 0)
        directory_remove_tree(path);
    close(lock_fd);
}

static void remove_stale_directories(const char *parent) {
    g_autoptr(GDir) directory = g_dir_open(parent, 0, nullptr);
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (g_str_has_prefix(name, "pgweave-")) {
            g_autofree char *path = g_build_filename(parent, name, nullptr);
            remove_directory_if_stale(path, name);
        }
}

static bool is_world_traversable(const char *path) {
    struct stat status;
    g_autofree char *parent = g_path_get_dirname(path);
    return stat(path, &status) == 0 && (status.st_mode & S_IXOTH) &&
           (g_str_equal(parent, path) || is_world_traversable(parent));
}

static const char *get_disk_temp_root(void) {
    const char *path = g_get_tmp_dir();
    const bool is_usable = g_path_is_absolute(path) && strlen(path) <= MAX_PARENT_PATH_LENGTH &&
                           !strchr(path, ',') && (geteuid() != 0 || is_world_traversable(path));
    return is_usable ? path : "/tmp";
}

static bool has_tmpfs_space(void) {
    struct statvfs filesystem;
    return !g_getenv("TMPDIR") && access(TMPFS_DIRECTORY, W_OK) == 0 &&
           statvfs(TMPFS_DIRECTORY, &filesystem) == 0 &&
           (uint64_t)filesystem.f_bavail * filesystem.f_frsize >= MIN_TMPFS_FREE_BYTES;
}

[[nodiscard]] static bool lock_directory(TempDirectory *directory, OsAccount owner) {
    g_autofree char *lock_path = g_build_filename(directory->path, LOCK_FILE_NAME, nullptr);
    const char *name = strrchr(directory->path, '/') + 1;
    directory->lock_fd = open(lock_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return directory->lock_fd >= 0 && flock(directory->lock_fd, LOCK_EX) == 0 &&
           write(directory->lock_fd, name, strlen(name)) > 0 &&
           (geteuid() != 0 || chown(directory->path, owner.uid, owner.gid) == 0);
}

TempDirectory *temp_directory_new(OsAccount owner, bool prefer_memory, GError **error) {
    remove_stale_directories(get_disk_temp_root());
    remove_stale_directories(TMPFS_DIRECTORY);
    const char *parent =
        prefer_memory && has_tmpfs_space() ? TMPFS_DIRECTORY : get_disk_temp_root();
    g_autofree char *path = g_build_filename(parent, "pgweave-XXXXXX", nullptr);
    g_autoptr(TempDirectory) directory = nullptr;
    if (g_mkdtemp(path)) {
        directory = g_new(TempDirectory, 1);
        directory->path = g_steal_pointer(&path);
        if (lock_directory(directory, owner))
            return g_steal_pointer(&directory);
    }
    error_set(
        error, ERROR_SERVER,
        "cannot create a directory for a private server in %s: %s; set TMPDIR to another directory",
        parent, g_strerror(errno));
    return nullptr;
}

void temp_directory_free(TempDirectory *directory) {
    if (!directory)
        return;
    /* The lock file is removed last, so that a later run recognizes the directory as stale if this
     * process is killed during the removal. */
    g_autofree char *data = g_build_filename(directory->path, "data", nullptr);
    directory_remove_tree(data);
    directory_remove_tree(directory->path);
    if (directory->lock_fd >= 0)
        close(directory->lock_fd);
    g_free(directory->path);
    g_free(directory);
}
