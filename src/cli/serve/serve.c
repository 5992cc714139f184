#include "cli/serve/serve.h"

#include "base/file.h"
#include "cli/cli.h"
#include "cli/serve/child.h"
#include "cli/serve/grant.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define TIME_TO_SEE_THE_END (2 * BH_SECOND)
#define TICK_MS 50 // while a signal is due

struct server {
	const char *program;
	int deaths; // a signalfd
	bool is_open;
	BH_VEC(struct bh_child) children;
};

static void obey(struct server *server, const struct bh_request *request)
{
	struct bh_child started;
	if (request->kind == BH_FRAME_GRANT) {
		BH_AUTO_FREE char *path = bh_offer_grant((pid_t)request->id);
		bh_send_frame(BH_FRAME_GRANT, request->id, bh_bytes_of(path));
	} else if (request->kind == BH_FRAME_STOP) {
		BH_EACH(child, server->children) {
			if (child->id == request->id)
				bh_child_dismiss(child, 0);
		}
	} else if ((request->kind == BH_FRAME_RUN || request->kind == BH_FRAME_ASK ||
		    request->kind == BH_FRAME_RECORD) &&
		   bh_child_start(&started, server->program, request)) {
		BH_PUSH(server->children, started);
	}
}

// The input ends with the node, and a recorder is there to tell how that ended.
static void take_request(struct server *server)
{
	struct bh_request request = {0};
	server->is_open = bh_receive_frame(&request) && request.kind != BH_FRAME_QUIT;
	if (server->is_open) {
		obey(server, &request);
	} else {
		BH_EACH(child, server->children)
			bh_child_dismiss(child, child->is_recorder ? TIME_TO_SEE_THE_END : 0);
	}
	bh_text_deinit(&request.body);
}

// Returns whether there is a request.
static bool wait_for_news(const struct server *server)
{
	BH_VEC(struct pollfd) fds = {0};
	int timeout = -1;
	BH_PUSH(fds, (struct pollfd){.fd = server->is_open ? STDIN_FILENO : -1, .events = POLLIN});
	BH_PUSH(fds, (struct pollfd){.fd = server->deaths, .events = POLLIN});
	BH_EACH(child, server->children) {
		for (size_t i = 0; i < BH_COUNT(child->pipes); i++)
			BH_PUSH(fds, (struct pollfd){.fd = child->pipes[i], .events = POLLIN});
		timeout = child->due_ns ? TICK_MS : timeout;
	}
	bool has_request = poll(fds.at, fds.count, timeout) > 0 && fds.at->revents;
	free(fds.at);
	struct signalfd_siginfo death;
	(void)!read(server->deaths, &death, sizeof(death));
	return has_request;
}

static void tend_children(struct server *server)
{
	for (size_t i = server->children.count; i--;) {
		struct bh_child *child = &server->children.at[i];
		bh_child_relay(child, 0);
		bh_child_relay(child, 1);
		if (bh_child_settle(child))
			*child = server->children.at[--server->children.count];
	}
}

int bh_serve(const char *program)
{
	sigset_t deaths;
	sigemptyset(&deaths);
	sigaddset(&deaths, SIGCHLD);
	sigprocmask(SIG_BLOCK, &deaths, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	struct server server = {.program = program,
				.deaths = signalfd(-1, &deaths, SFD_CLOEXEC | SFD_NONBLOCK),
				.is_open = true};
	if (server.deaths < 0 || !bh_file_write(STDOUT_FILENO, BH_GREETING, strlen(BH_GREETING))) {
		perror("beamheap: cannot serve");
		return BH_EXIT_FAILED;
	}
	while (server.is_open || server.children.count) {
		if (wait_for_news(&server))
			take_request(&server);
		tend_children(&server);
	}
	free(server.children.at);
	return BH_EXIT_DONE;
}
