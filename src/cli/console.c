#include "base/clock.h"
#include "cli/cli.h"
#include "pace/pace.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define QUIET_START (400 * BH_MS)
#define REDRAW_INTERVAL (100 * BH_MS)
#define NOTICEABLE_REST (2 * BH_SECOND)
#define BAR_WIDTH 24
#define PROSE_WIDTH 100

struct bh_page bh_console_page(FILE *stream)
{
	const char *no_colour = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");
	struct winsize size = {0};
	bool is_terminal = isatty(fileno(stream));
	if (is_terminal)
		ioctl(fileno(stream), TIOCGWINSZ, &size);
	return (struct bh_page){.out = stream,
				.has_colour = is_terminal && !(no_colour && *no_colour) &&
					      !(terminal && !strcmp(terminal, "dumb")),
				.width = size.ws_col ? (unsigned)bh_min(size.ws_col - 1U, 120)
						     : PROSE_WIDTH};
}

static void erase_bar(struct bh_console *console)
{
	if (console->has_bar)
		fprintf(stderr, "\r%*s\r", BAR_WIDTH + 32, "");
	console->has_bar = false;
}

void bh_console_clear(struct bh_console *console)
{
	pthread_mutex_lock(&console->lock);
	erase_bar(console);
	pthread_mutex_unlock(&console->lock);
}

static void show_progress(struct bh_observer *self, const char *what, uint64_t done, uint64_t total)
{
	struct bh_console *console = BH_CONTAINER(self, struct bh_console, observer);
	if (!console->is_terminal || bh_now_ns() < console->next_ns ||
	    pthread_mutex_trylock(&console->lock))
		return;
	console->next_ns = bh_now_ns() + REDRAW_INTERVAL;
	if (!console->has_told_pace && bh_pace_rested_ns() > NOTICEABLE_REST) {
		console->has_told_pace = true;
		erase_bar(console);
		bh_page_line(&console->page, BH_PLAIN,
			     "beamheap: going slowly, to leave the node its processor time "
			     "(--hurry takes more of it)");
	}
	double share = total ? (double)bh_min(done, total) / (double)total : 0;
	fprintf(stderr, "\r%-20s [%-*.*s] %3.0f%%", what, BAR_WIDTH, (int)(share * BAR_WIDTH),
		"========================", share * 100);
	console->has_bar = true;
	pthread_mutex_unlock(&console->lock);
}

static void show_notice(struct bh_observer *self, const char *text)
{
	struct bh_console *console = BH_CONTAINER(self, struct bh_console, observer);
	bh_console_clear(console);
	bh_page_line(&console->page, BH_PLAIN, "beamheap: %s", text);
}

void bh_console_init(struct bh_console *console)
{
	*console = (struct bh_console){
		.observer = {show_progress, show_notice},
		.page = bh_console_page(stderr),
		.is_terminal = isatty(STDERR_FILENO),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.next_ns = bh_now_ns() + QUIET_START,
	};
}

void bh_console_warning(struct bh_console *console, const char *text)
{
	bh_page_line(&console->page, BH_PLAIN, "beamheap: warning: %s", text);
}

void bh_console_error(struct bh_console *console, const struct bh_error *error)
{
	show_notice(&console->observer, error->message);
	if (error->hint)
		bh_page_line(&console->page, BH_PLAIN, "  %s", error->hint);
}
