#include "cli/cli.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static volatile sig_atomic_t caught;

static void note(int number)
{
	caught = number;
}

// Several threads may fault at once, and only the first speaks.
static void leave(int number, siginfo_t *fault, void *context)
{
	static const char message[] =
		"beamheap: a file shrank while it was read, or its disk failed\n"
		"  A node that crashes again empties its dump. Read a copy of it.\n";
	static atomic_flag is_leaving = ATOMIC_FLAG_INIT;
	(void)context;
	if (fault->si_code != BUS_ADRERR) {
		signal(number, SIG_DFL);
		raise(number);
		return;
	}
	while (atomic_flag_test_and_set(&is_leaving))
		pause();
	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(BH_EXIT_FAILED);
}

void bh_catch_lost_pages(void)
{
	sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = leave, .sa_flags = SA_SIGINFO}, NULL);
}

void bh_catch_signals(void)
{
	struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART};
	struct sigaction hangup;
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN) // as under nohup
		sigaction(SIGHUP, &action, NULL);
	signal(SIGPIPE, SIG_IGN);
}

int bh_caught_signal(void)
{
	return caught;
}
