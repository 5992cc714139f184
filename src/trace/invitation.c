#include "trace/invitation.h"

#include "base/clock.h"
#include "probe/protocol.h"

#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#define MOST_CALLERS 64

void bh_invitation_init(struct bh_invitation *invitation, bool is_near)
{
	*invitation = (struct bh_invitation){.listener = -1};
	if (!is_near)
		return;
	// Chance only keeps others from taking the name first.
	uint32_t chance = 0;
	if (getrandom(&chance, sizeof(chance), GRND_NONBLOCK) != sizeof(chance))
		chance = (uint32_t)bh_now_ns();
	uint64_t number = (uint64_t)chance << BH_INVITATION_PID_BITS | (uint64_t)getpid();
	struct sockaddr_un address;
	socklen_t size = bh_invitation_address(number, &address);
	invitation->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (!bind(invitation->listener, (struct sockaddr *)&address, size) &&
	    !listen(invitation->listener, MOST_CALLERS))
		invitation->number = number;
}

void bh_invitation_deinit(struct bh_invitation *invitation)
{
	if (invitation->listener >= 0)
		close(invitation->listener);
	BH_EACH(caller, invitation->callers)
		close(caller->socket);
	free(invitation->callers.at);
	*invitation = (struct bh_invitation){.listener = -1};
}

static void hang_up(struct bh_invitation *invitation, size_t index)
{
	struct bh_caller *caller = &invitation->callers.at[index];
	close(caller->socket);
	memmove(caller, caller + 1, (--invitation->callers.count - index) * sizeof(*caller));
}

static int receive(int socket)
{
	int fd = -1;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))];
	// This length has room for one descriptor, and the kernel closes any more.
	struct msghdr message = {
		.msg_iov = &(struct iovec){.iov_base = &(char){0}, .iov_len = 1},
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = CMSG_LEN(sizeof(fd)),
	};
	struct cmsghdr *part = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) == 1
				       ? CMSG_FIRSTHDR(&message)
				       : NULL;
	if (part && part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS &&
	    part->cmsg_len == CMSG_LEN(sizeof(fd)))
		memcpy(&fd, CMSG_DATA(part), sizeof(fd));
	return fd;
}

// A command may start several VMs at once, so the calls of the others are kept for their turn.
static void answer_calls(struct bh_invitation *invitation)
{
	for (size_t i = 0; i < MOST_CALLERS; i++) {
		int socket = accept4(invitation->listener, NULL, NULL, SOCK_CLOEXEC);
		if (socket < 0)
			return;
		struct ucred peer = {0};
		getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
		if (invitation->callers.count == MOST_CALLERS)
			hang_up(invitation, 0);
		BH_PUSH(invitation->callers, (struct bh_caller){.pid = peer.pid, .socket = socket});
	}
}

int bh_invitation_take(struct bh_invitation *invitation, pid_t pid)
{
	int fd = -1;
	answer_calls(invitation);
	// The latest counts: a VM that has started another in its own place keeps its pid.
	for (size_t i = invitation->callers.count; i--;) {
		if (invitation->callers.at[i].pid != pid)
			continue;
		fd = fd < 0 ? receive(invitation->callers.at[i].socket) : fd;
		hang_up(invitation, i);
	}
	return fd;
}
