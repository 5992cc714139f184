#include "cli/top/job.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define READ_BYTES (64 * BH_KIB)
#define MOST_OUTPUT (64 * BH_MIB)

static _Noreturn void be_child(struct bh_invocation call, bh_job_body *body, int fd, pid_t parent)
{
	// The handlers are for the terminal, which is the parent's.
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_IGN)
			signal(number, SIG_DFL);
	}
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent ||
	    dup2(fd, STDOUT_FILENO) < 0 || dup2(fd, STDERR_FILENO) < 0)
		_exit(BH_EXIT_FAILED);
	close(fd);
	call.source = NULL;
	bh_console_init(&call.console);
	call.options.observer = &call.console.observer;
	struct bh_error *error = body(&call);
	fflush(stdout);
	if (error)
		bh_console_error(&call.console, error);
	_exit(error ? BH_EXIT_FAILED : BH_EXIT_DONE);
}

void bh_job_start(struct bh_job *job, const struct bh_invocation *call, bh_job_body *body)
{
	int ends[2];
	pid_t parent = getpid();
	bh_job_stop(job);
	job->output.count = 0;
	fflush(stdout);
	bool has_pipe = !pipe2(ends, O_CLOEXEC);
	pid_t child = has_pipe ? fork() : -1;
	if (!child) {
		close(ends[0]);
		be_child(*call, body, ends[1], parent);
	}
	job->has_failed = child < 0;
	if (job->has_failed)
		bh_text_printf(&job->output, "cannot start a reading: %s\n", strerror(errno));
	if (has_pipe)
		close(ends[1]);
	if (has_pipe && job->has_failed)
		close(ends[0]);
	if (job->has_failed)
		return;
	job->pid = child;
	job->fd = ends[0];
	fcntl(job->fd, F_SETFL, O_NONBLOCK);
}

static void reap(struct bh_job *job)
{
	int status = 0;
	struct rusage usage = {0};
	close(job->fd);
	wait4(job->pid, &status, 0, &usage);
	job->pid = 0;
	job->has_failed = status;
	job->ended_ns = bh_now_ns();
	job->cpu_ns = (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * BH_SECOND +
		      (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * BH_US;
	if (WIFSIGNALED(status))
		bh_text_printf(&job->output, "the reading was ended by a signal: %s\n",
			       strsignal(WTERMSIG(status)));
}

bool bh_job_collect(struct bh_job *job)
{
	while (job->pid) {
		BH_RESERVE(job->output, READ_BYTES);
		ssize_t size = read(job->fd, job->output.at + job->output.count, READ_BYTES);
		if (size < 0 && (errno == EAGAIN || errno == EINTR))
			break;
		if (size <= 0) {
			reap(job);
			return true;
		}
		job->output.count += job->output.count < MOST_OUTPUT ? (size_t)size : 0;
	}
	return false;
}

// Threads that it holds are let go as it dies.
void bh_job_stop(struct bh_job *job)
{
	if (!job->pid)
		return;
	kill(job->pid, SIGKILL);
	reap(job);
}

void bh_job_deinit(struct bh_job *job)
{
	bh_job_stop(job);
	bh_text_deinit(&job->output);
}
