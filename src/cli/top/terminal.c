#include "cli/top/terminal.h"

#include "base/utf8.h"

#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#define ESCAPE_DELAY_MS 50

// A signal handler has no other way to these.
static struct {
	SCREEN *screen;
	pid_t owner;
	struct termios modes;
	char farewell[256];
	bool has_colour;
} terminal;

static const int fatal_signals[] = {SIGQUIT, SIGABRT, SIGSEGV, SIGBUS,  SIGFPE,
				    SIGILL,  SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};

// endwin is not safe in a handler, so what it would send was put together beforehand.
static void die_tidily(int number)
{
	(void)!write(STDOUT_FILENO, terminal.farewell, strlen(terminal.farewell));
	tcsetattr(STDIN_FILENO, TCSANOW, &terminal.modes);
	raise(number);
}

static void prepare_farewell(void)
{
	static const char *const names[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
	for (size_t i = 0; i < BH_COUNT(names); i++) {
		const char *code = tigetstr(names[i]);
		size_t used = strlen(terminal.farewell);
		// Padding, as in `$<2>`, is for tputs.
		if (code)
			snprintf(terminal.farewell + used, sizeof(terminal.farewell) - used, "%.*s",
				 (int)strcspn(code, "$"), code);
	}
	for (size_t i = 0; i < BH_COUNT(fatal_signals); i++)
		sigaction(fatal_signals[i],
			  &(struct sigaction){.sa_handler = die_tidily,
					      .sa_flags = (int)SA_RESETHAND},
			  NULL);
}

// Asked beforehand, because newterm leaks when it fails.
static bool can_move_cursor(void)
{
	int status = 0;
	if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
		return false;
	bool can = tigetstr("cup");
	del_curterm(cur_term);
	return can;
}

bool bh_enter_screen(bool with_colour)
{
	if (tcgetattr(STDIN_FILENO, &terminal.modes) || !can_move_cursor())
		return false;
	setlocale(LC_CTYPE, "");
	terminal.screen = newterm(NULL, stdout, stdin);
	terminal.owner = getpid();
	if (!terminal.screen)
		return false;
	prepare_farewell();
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	terminal.has_colour =
		with_colour && has_colors() && start_color() == OK && use_default_colors() == OK;
	if (terminal.has_colour) {
		init_pair(BH_RED, COLOR_RED, -1);
		init_pair(BH_GREEN, COLOR_GREEN, -1);
		init_pair(BH_YELLOW, COLOR_YELLOW, -1);
	}
	return true;
}

void bh_leave_screen(void)
{
	if (!terminal.screen || terminal.owner != getpid())
		return;
	endwin();
	delscreen(terminal.screen);
	terminal.screen = NULL;
	terminal.farewell[0] = '\0';
}

void bh_set_ink(enum bh_ink ink, bool is_reversed)
{
	attr_t emphasis = ink == BH_DIM                     ? A_DIM
			  : ink == BH_BOLD || ink == BH_RED ? A_BOLD
							    : A_NORMAL;
	attr_set(emphasis | (is_reversed ? A_REVERSE : 0),
		 (short)(terminal.has_colour && ink >= BH_RED ? ink : 0), NULL);
}

// A character is written as its number if the locale lacks it, and also if it has no width, since
// terminals disagree on what those do to their neighbours.
int bh_draw_text(int line, int column, int room, const char *text)
{
	int used = 0;
	for (struct bh_bytes rest = bh_bytes_of(text); rest.size;) {
		uint32_t character = 0;
		size_t size = bh_decode_utf8(rest, &character);
		int width = size && bh_is_printable(character) ? wcwidth((wchar_t)character) : 0;
		wchar_t shown[16] = {(wchar_t)character};
		if (width <= 0)
			width = swprintf(shown, BH_COUNT(shown), L"\\x{%X}",
					 size ? character : (uint8_t)*rest.at);
		if (used + width > room) {
			if (line >= 0 && room > 1)
				mvaddch(line, column + (used < room ? used : room - 1), '>');
			break;
		}
		if (line >= 0)
			mvaddwstr(line, column + used, shown);
		used += width;
		rest = (struct bh_bytes){rest.at + bh_max(size, 1), rest.size - bh_max(size, 1)};
	}
	return used;
}
