#include "os/activity.h"

#include "os/counter.h"

#include <fcntl.h>
#include <unistd.h>

#define MOST_THREADS 256 // each keeps a descriptor open

void bh_activity_init(struct bh_activity *activity, pid_t target, const bh_threads *threads)
{
	*activity = (struct bh_activity){0};
	for (size_t i = 0; i < bh_min(threads->count, MOST_THREADS); i++) {
		BH_AUTO_FREE char *path =
			bh_format("/proc/%d/task/%d/schedstat", target, threads->at[i].id);
		int fd = open(path, O_RDONLY | O_CLOEXEC);
		if (fd >= 0)
			BH_PUSH(activity->fds, fd);
	}
	// A kernel that keeps no such statistics gives zeros.
	activity->is_whole =
		activity->fds.count == threads->count && bh_activity_read(activity).turn_count;
}

void bh_activity_deinit(struct bh_activity *activity)
{
	BH_EACH(fd, activity->fds)
		close(*fd);
	free(activity->fds.at);
	*activity = (struct bh_activity){0};
}

struct bh_activity_sums bh_activity_read(const struct bh_activity *activity)
{
	struct bh_activity_sums sums = {0};
	BH_EACH(fd, activity->fds) {
		struct bh_counter_file file;
		bh_counter_load(&file, *fd);
		sums.run_ns += bh_counter(&file, "", 0);
		sums.wait_ns += bh_counter(&file, "", 1);
		sums.turn_count += bh_counter(&file, "", 2);
	}
	return sums;
}
