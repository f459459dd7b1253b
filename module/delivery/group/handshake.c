/* Passes a descriptor over a Unix socket. Any thread. */
#include "delivery/group/handshake.h"

#include <string.h>
#include <sys/socket.h>

#include "base/os/descriptors.h"

struct envelope {
	char byte;
	struct iovec content;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct msghdr message;
};

static void
envelope_init(struct envelope *envelope, bool has_descriptor)
{
	*envelope = (struct envelope){
		.content = {&envelope->byte, 1},
		.message = {.msg_iov = &envelope->content, .msg_iovlen = 1}};
	if (!has_descriptor)
		return;
	envelope->message.msg_control = envelope->control;
	envelope->message.msg_controllen = CMSG_LEN(sizeof(int));
}

bool
handshake_send(int fd, int listener)
{
	struct envelope envelope;
	envelope_init(&envelope, listener >= 0);
	struct cmsghdr *header = CMSG_FIRSTHDR(&envelope.message);
	if (header != NULL) {
		header->cmsg_len = CMSG_LEN(sizeof(int));
		header->cmsg_level = SOL_SOCKET;
		header->cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(header), &listener, sizeof(int));
	}
	return sendmsg(fd, &envelope.message, MSG_NOSIGNAL) == 1;
}

bool
handshake_receive(int fd, int *listener)
{
	struct envelope envelope;
	envelope_init(&envelope, listener != NULL);
	fork_hold();
	bool is_received =
		recvmsg(fd, &envelope.message, MSG_CMSG_CLOEXEC) == 1;
	const struct cmsghdr *header =
		is_received ? CMSG_FIRSTHDR(&envelope.message) : NULL;
	if (listener != NULL && header != NULL &&
	    header->cmsg_type == SCM_RIGHTS &&
	    header->cmsg_len == CMSG_LEN(sizeof(int))) {
		memcpy(listener, CMSG_DATA(header), sizeof(int));
		*listener = DESCRIPTOR_FROM(*listener);
	}
	fork_release();
	return is_received;
}
