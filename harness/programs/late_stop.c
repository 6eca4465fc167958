/* Delays each SIGSTOP until approximately when a deadlock victim's timer fires, so that the signal
 * suspends the victim during its deadlock check. */
#include <glib.h>
#include <signal.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap option requires these names. */
int __real_kill(pid_t pid, int signal_number);

int __wrap_kill(pid_t pid, int signal_number) {
    if (signal_number == SIGSTOP)
        g_usleep((gulong)g_random_int_range(3500, 4200));
    return __real_kill(pid, signal_number);
}
/* NOLINTEND(bugprone-reserved-identifier) */
