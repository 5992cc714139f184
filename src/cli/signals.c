#include "cli/cli.h"

#include <signal.h>

static volatile sig_atomic_t caught;

static void note(int number)
{
	caught = number;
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
