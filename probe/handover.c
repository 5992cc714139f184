#include "handover.h"

#include "protocol.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

// Once the tracer has ended, anyone may listen under its name.
static bool is_tracer(int line, uint64_t invitation)
{
	struct ucred peer;
	return !getsockopt(line, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) &&
	       (uint64_t)peer.pid == invitation % ((uint64_t)1 << BH_INVITATION_PID_BITS) &&
	       (!peer.uid || peer.uid == geteuid());
}

static void send_memory(int line)
{
	int fd = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = {0};
	struct msghdr message = {
		.msg_iov = &(struct iovec){.iov_base = &(char){0}, .iov_len = 1},
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	struct cmsghdr *part = CMSG_FIRSTHDR(&message);
	*part = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(fd)),
				 .cmsg_level = SOL_SOCKET,
				 .cmsg_type = SCM_RIGHTS};
	memcpy(CMSG_DATA(part), &fd, sizeof(fd));
	sendmsg(line, &message, MSG_NOSIGNAL);
	close(fd);
}

void hand_over_memory(uint64_t invitation)
{
	int line = invitation ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1;
	if (line < 0)
		return;
	struct sockaddr_un address;
	socklen_t size = bh_invitation_address(invitation, &address);
	if (!connect(line, (struct sockaddr *)&address, size) && is_tracer(line, invitation))
		send_memory(line);
	close(line);
}
