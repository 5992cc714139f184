#include "cli/serve/child.h"

#include "base/clock.h"
#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIME_TO_END (2 * BH_SECOND)
#define PIECE_BYTES (16 * BH_KIB)
#define SIGNALLED 128 // and the signal's number, as a shell gives it

static void tell_exit(uint32_t id, int status)
{
	BH_AUTO_FREE char *text = bh_format("%d", status);
	bh_send_frame(BH_FRAME_EXIT, id, bh_bytes_of(text));
}

static _Noreturn void become(const char *program, const bh_text *body, const int ends[2],
			     pid_t server)
{
	BH_VEC(const char *) words = {0};
	BH_PUSH(words, program);
	for (size_t at = 0, start = 0; at < body->count; at++) {
		if (body->at[at])
			continue;
		BH_PUSH(words, body->at + start);
		start = at + 1;
	}
	BH_PUSH(words, NULL);
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	setpgid(0, 0);
	if (!prctl(PR_SET_PDEATHSIG, SIGKILL) && getppid() == server &&
	    dup2(ends[0], STDOUT_FILENO) >= 0 && dup2(ends[1], STDERR_FILENO) >= 0 &&
	    !close(STDIN_FILENO) && open("/dev/null", O_RDONLY) == STDIN_FILENO)
		execv(program, (char *const *)words.at);
	dprintf(ends[1], "beamheap: cannot run %s: %s\n", program, strerror(errno));
	_exit(BH_EXIT_FAILED);
}

static bool open_pipe(int *ours, int *theirs)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return false;
	*ours = ends[0];
	*theirs = ends[1];
	return !fcntl(*ours, F_SETFL, O_NONBLOCK);
}

static void close_both(const int fds[2])
{
	for (size_t i = 0; i < 2; i++) {
		if (fds[i] >= 0)
			close(fds[i]);
	}
}

bool bh_child_start(struct bh_child *child, const char *program, const struct bh_request *request)
{
	*child = (struct bh_child){.id = request->id,
				   .pid = -1,
				   .pipes = {-1, -1},
				   .holds_errors = request->kind == BH_FRAME_ASK,
				   .is_recorder = request->kind == BH_FRAME_RECORD};
	int ends[2] = {-1, -1};
	pid_t server = getpid();
	if (open_pipe(&child->pipes[0], &ends[0]) && open_pipe(&child->pipes[1], &ends[1]))
		child->pid = fork();
	if (!child->pid)
		become(program, &request->body, ends, server);
	if (child->pid > 0) {
		// The child does so too, and either may come first.
		setpgid(child->pid, child->pid);
	} else {
		BH_AUTO_FREE char *text =
			bh_format("beamheap: cannot start a command: %s\n", strerror(errno));
		bh_send_frame(BH_FRAME_ERRORS, child->id, bh_bytes_of(text));
		tell_exit(child->id, BH_EXIT_FAILED);
		close_both(child->pipes);
	}
	close_both(ends);
	return child->pid > 0;
}

static void release_errors(struct bh_child *child)
{
	if (child->errors.count)
		bh_send_frame(BH_FRAME_ERRORS, child->id,
			      (struct bh_bytes){child->errors.at, child->errors.count});
	child->errors.count = 0;
}

bool bh_child_relay(struct bh_child *child, size_t pipe)
{
	char bytes[PIECE_BYTES];
	int *fd = &child->pipes[pipe];
	ssize_t size = *fd < 0 ? -1 : read(*fd, bytes, sizeof(bytes));
	if (size > 0 && pipe) {
		bh_text_append(&child->errors, bytes, (size_t)size);
		if (!child->holds_errors || child->errors.count >= PIECE_BYTES)
			release_errors(child);
	} else if (size > 0) {
		release_errors(child);
		bh_send_frame(BH_FRAME_OUTPUT, child->id, (struct bh_bytes){bytes, (size_t)size});
	} else if (!size) {
		close(*fd);
		*fd = -1;
	}
	return size > 0;
}

void bh_child_dismiss(struct bh_child *child, uint64_t delay_ns)
{
	if (!child->due_ns)
		child->due_ns = bh_now_ns() + delay_ns;
}

bool bh_child_settle(struct bh_child *child)
{
	siginfo_t end = {0};
	waitid(P_PID, (id_t)child->pid, &end, WEXITED | WNOHANG | WNOWAIT);
	if (!end.si_pid) {
		if (child->due_ns && child->due_ns <= bh_now_ns()) {
			kill(child->pid, child->is_warned ? SIGKILL : SIGTERM);
			kill(child->pid, SIGCONT);
			child->is_warned = true;
			child->due_ns = bh_now_ns() + TIME_TO_END;
		}
		return false;
	}
	// Until it is collected, no other group can take its number.
	kill(-child->pid, SIGKILL);
	waitpid(child->pid, NULL, 0);
	while (bh_child_relay(child, 0) || bh_child_relay(child, 1))
		continue;
	release_errors(child);
	bh_text_deinit(&child->errors);
	close_both(child->pipes);
	tell_exit(child->id, end.si_status + (end.si_code == CLD_EXITED ? 0 : SIGNALLED));
	return true;
}
