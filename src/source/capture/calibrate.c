#include "source/capture/calibrate.h"

#include "base/budget.h"
#include "base/clock.h"
#include "erts/node.h"
#include "erts/verify.h"
#include "os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (60 * BH_SECOND)
#define LONGEST_REPORT (64 * BH_KIB)

struct launch {
	pid_t target;
	uid_t uid;
	gid_t gid;
	uint64_t capabilities;
	bool is_contained;                 // its root is not ours
	bh_strings arguments, environment; // each ends with NULL
};

static const char *option_value(const bh_strings *arguments, const char *name)
{
	for (size_t i = 0; i + 1 < arguments->count; i++) {
		if (!strcmp(arguments->at[i], name))
			return arguments->at[i + 1];
	}
	return NULL;
}

static void add(bh_strings *strings, const char *words)
{
	for (const char *at = words; *at; at += strspn(at, " ")) {
		bh_strings_add(strings, "%.*s", (int)strcspn(at, " "), at);
		at += strcspn(at, " ");
	}
}

// One that starts only the kernel. A release keeps it beside its own.
static char *find_boot_file(pid_t target, const char *root, const char *own_boot)
{
	static const char *const names[] = {"no_dot_erlang", "start_clean"};
	const char *slash = own_boot ? strrchr(own_boot, '/') : NULL;
	for (size_t i = 0; i < 2 * BH_COUNT(names); i++) {
		char *path = i < BH_COUNT(names) || !slash
				     ? bh_format("%s/bin/%s", root, names[i % BH_COUNT(names)])
				     : bh_format("%.*s/%s", (int)(slash - own_boot), own_boot,
						 names[i % BH_COUNT(names)]);
		BH_AUTO_FREE char *name = bh_format("%s.boot", path);
		int fd = bh_procfs_open(target, name);
		if (fd >= 0) {
			close(fd);
			return path;
		}
		free(path);
	}
	return NULL;
}

// Only what the VM needs to find its own files is passed on: no ERL_FLAGS, no node name.
static bool plan(struct launch *launch, const bh_strings *arguments, const bh_strings *environment)
{
	const char *root = option_value(arguments, "-root");
	char *boot = root ? find_boot_file(launch->target, root, option_value(arguments, "-boot"))
			  : NULL;
	if (!boot)
		return false;
	add(&launch->arguments, "beam.smp -S 1:1 -SDio 1 -P 1024 -Q 1024 -- -root");
	bh_strings_add(&launch->arguments, "%s", root);
	const char *programs = option_value(arguments, "-bindir");
	if (programs) {
		add(&launch->arguments, "-bindir");
		bh_strings_add(&launch->arguments, "%s", programs);
		bh_strings_add(&launch->environment, "PATH=%s", programs);
	}
	add(&launch->arguments, "-progname erl -- -home /nonexistent -- -noshell -boot");
	BH_PUSH(launch->arguments, boot);
	for (size_t i = 0; i + 2 < arguments->count; i++) {
		for (size_t k = 0; k < 3 && !strcmp(arguments->at[i], "-boot_var"); k++)
			bh_strings_add(&launch->arguments, "%s", arguments->at[i + k]);
	}
	add(&launch->arguments, "-eval");
	bh_strings_add(&launch->arguments, "%s", bh_planting_script);
	BH_PUSH(launch->arguments, NULL);
	add(&launch->environment, "ERL_CRASH_DUMP_SECONDS=0 HOME=/nonexistent");
	BH_EACH(variable, *environment) {
		if (bh_starts_with(*variable, "BINDIR=") ||
		    bh_starts_with(*variable, "LD_LIBRARY_PATH="))
			bh_strings_add(&launch->environment, "%s", *variable);
	}
	BH_PUSH(launch->environment, NULL);
	return true;
}

// Root in a container has few of the capabilities of root outside. A VM needs none, unless the node
// used this one to reach its files.
static bool drop_rights(const struct launch *launch)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[2] = {0};
	if ((getuid() != launch->uid || getgid() != launch->gid) &&
	    (setgroups(0, NULL) || setgid(launch->gid) || setuid(launch->uid)))
		return false;
	if (syscall(SYS_capget, &header, sets))
		return false;
	uint32_t kept =
		sets[0].permitted & (uint32_t)launch->capabilities & CAP_TO_MASK(CAP_DAC_OVERRIDE);
	return !syscall(SYS_capset, &header, (struct __user_cap_data_struct[2]){{kept, kept}}) &&
	       !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

// Who may not change their root may still do so in a user namespace of their own.
static bool enter(const struct launch *launch)
{
	BH_AUTO_FREE char *root = bh_format("/proc/%d/root/", launch->target);
	if (chdir(launch->is_contained ? root : "/"))
		return false;
	bool is_inside = !launch->is_contained || !chroot(".");
	return drop_rights(launch) && (is_inside || (!unshare(CLONE_NEWUSER) && !chroot(".")));
}

// The executable is under its owner's control, so it gets no more than the node's rights.
static _Noreturn void become_vm(const struct launch *launch, int channel)
{
	char *executable = bh_format("/proc/%d/exe", launch->target);
	int program = open(executable, O_RDONLY | O_CLOEXEC);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(channel, fd);
	if (setsid() >= 0 && enter(launch) && !prctl(PR_SET_PDEATHSIG, SIGKILL))
		fexecve(program, launch->arguments.at, launch->environment.at);
	const char *cause = strerror(errno);
	bh_file_write(STDERR_FILENO, cause, strlen(cause));
	_exit(1);
}

static struct bh_error *await_report(int channel, bh_text *report)
{
	uint64_t deadline = bh_now_ns() + PATIENCE;
	struct pollfd ready = {.fd = channel, .events = POLLIN};
	while (!strstr(bh_text_string(report), "\ndone\n")) {
		char chunk[4096];
		ssize_t got = poll(&ready, 1, (int)(bh_less(deadline, bh_now_ns()) / BH_MS)) == 1
				      ? read(channel, chunk, sizeof(chunk))
				      : 0;
		if (got <= 0 || report->count > LONGEST_REPORT)
			return bh_error_hint(
				bh_error_create(BH_FAILED, "a second VM did not start: %.300s",
						report->count ? report->at : "it said nothing"),
				"It needs the node's installation, not deleted or upgraded, and "
				"from another container the SYS_CHROOT capability. Or run "
				"`calibrate --json` beside any node of this build, and pass the "
				"result with --profile.");
		bh_text_append(report, chunk, (size_t)got);
	}
	return NULL;
}

static struct bh_error *calibrate_child(struct bh_capture *capture, pid_t child, int channel,
					struct bh_calibration *calibration)
{
	BH_AUTO_TEXT bh_text report = {0};
	BH_TRY(await_report(channel, &report));
	struct bh_capture planted;
	struct bh_error *error = bh_capture_init(&planted, child, &capture->options);
	if (!error)
		error = bh_learn(calibration, &planted.roots, planted.memory,
				 bh_text_string(&report));
	bh_capture_deinit(&planted);
	return error;
}

static bool is_contained(pid_t pid)
{
	BH_AUTO_FREE char *root = bh_format("/proc/%d/root/", pid);
	struct stat ours;
	struct stat theirs;
	return !stat("/", &ours) && !stat(root, &theirs) &&
	       (ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino);
}

// Where we are allowed to, a container's program is kept from our processes and our network.
static pid_t fork_apart(const struct launch *launch)
{
	long child =
		launch->is_contained
			? syscall(SYS_clone, CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | SIGCHLD,
				  0L, 0L, 0L, 0L)
			: -1;
	return child < 0 ? fork() : (pid_t)child;
}

static struct bh_error *run_child(struct bh_capture *capture, const struct launch *launch,
				  struct bh_calibration *calibration)
{
	int channels[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channels))
		return bh_error_system("cannot start a second VM");
	pid_t child = fork_apart(launch);
	if (!child) {
		bh_budget_lift();
		become_vm(launch, channels[1]);
	}
	struct bh_error *error = child < 0 ? bh_error_system("cannot start a second VM") : NULL;
	close(channels[1]);
	if (!error) {
		error = calibrate_child(capture, child, channels[0], calibration);
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
	}
	close(channels[0]);
	return error;
}

struct bh_error *bh_calibrate(struct bh_capture *capture, struct bh_calibration *calibration)
{
	pid_t pid = capture->live.pid;
	bh_profiles guesses = {0};
	bh_profiles_shipped(&capture->version, &guesses);
	*calibration = (struct bh_calibration){.profile = guesses.at[0]};
	free(guesses.at);
	memcpy(calibration->profile.erts, capture->version.erts, sizeof(calibration->profile.erts));

	struct launch launch = {.target = pid,
				.uid = (uid_t)bh_procfs_status(pid, "Uid:", 1, 10),
				.gid = (gid_t)bh_procfs_status(pid, "Gid:", 1, 10),
				.capabilities = bh_known(bh_procfs_status(pid, "CapEff:", 0, 16)),
				.is_contained = is_contained(pid)};
	bh_strings arguments = {0};
	bh_strings environment = {0};
	bh_procfs_strings(pid, "cmdline", &arguments);
	bh_procfs_strings(pid, "environ", &environment);
	struct bh_error *error =
		plan(&launch, &arguments, &environment)
			? run_child(capture, &launch, calibration)
			: bh_error_create(BH_FAILED,
					  "the node's installation has no start_clean.boot");
	bh_strings_deinit(&arguments);
	bh_strings_deinit(&environment);
	bh_strings_deinit(&launch.arguments);
	bh_strings_deinit(&launch.environment);
	if (!error) {
		struct bh_vm *vm =
			bh_vm_create(&calibration->profile, &capture->roots, capture->memory);
		bool has_exact_sizes = false;
		error = bh_verify(vm, &has_exact_sizes);
		bh_vm_destroy(vm);
	}
	return bh_capture_explain(capture, error ? bh_error_wrap(error, "cannot calibrate") : NULL);
}

struct bh_error *bh_calibration_save(struct bh_capture *capture, const struct bh_profile *profile,
				     char **path)
{
	*path = bh_capture_profile_cache(capture);
	if (!*path)
		return bh_error_create(BH_FAILED, "neither XDG_CACHE_HOME nor HOME is set");
	for (char *slash = strchr(*path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		bh_error_destroy(bh_path_make_folder(*path, NULL));
		*slash = '/';
	}
	json_auto_t *json = bh_profile_to_json(profile);
	BH_AUTO_FREE char *text = json_dumps(json, JSON_INDENT(2));
	if (!text)
		bh_out_of_memory(0);
	return bh_file_replace(*path, bh_bytes_of(text), 0);
}
