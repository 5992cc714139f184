#include "cli/serve/frames.h"

#include "base/file.h"
#include "term/etf.h"

#include <unistd.h>

#define HEAD_BYTES 9
#define MOST_BODY_BYTES BH_MIB

static bool receive(void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = read(STDIN_FILENO, (char *)bytes + done, size - done);
		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

static uint32_t number_at(const char *head, size_t offset)
{
	return __builtin_bswap32((uint32_t)bh_load(head, offset, 4));
}

bool bh_receive_frame(struct bh_request *request)
{
	char head[HEAD_BYTES];
	if (!receive(head, sizeof(head)) || number_at(head, 5) > MOST_BODY_BYTES)
		return false;
	size_t size = number_at(head, 5);
	request->kind = (enum bh_frame_kind)head[0];
	request->id = number_at(head, 1);
	request->body.count = 0;
	BH_RESERVE(request->body, size);
	request->body.count = size;
	return receive(request->body.at, size);
}

void bh_send_frame(enum bh_frame_kind kind, uint32_t id, struct bh_bytes body)
{
	BH_AUTO_TEXT bh_text frame = {0};
	BH_PUSH(frame, (char)kind);
	bh_etf_put_number(&frame, id, 4);
	bh_etf_put_number(&frame, body.size, 4);
	if (body.size)
		bh_text_append(&frame, body.at, body.size);
	bh_file_write(STDOUT_FILENO, frame.at, frame.count);
}
