#include "source/capture/glance.h"

#include "base/clock.h"
#include "erts/node.h"
#include "os/pagemap.h"
#include "os/procfs.h"

#define CODE_LIFETIME (10 * BH_SECOND)

// What is remembered of an address would be wrong once other code is loaded there.
void bh_glancer_renew(struct bh_glancer *glancer)
{
	const struct bh_capture *capture = glancer->capture;
	glancer->has_swap = !capture->options.read_swapped &&
			    bh_known(bh_procfs_bytes(capture->live.pid, "VmSwap:"));
	if (glancer->vm && bh_now_ns() < glancer->renewed_ns + CODE_LIFETIME)
		return;
	bh_vm_destroy(glancer->vm);
	glancer->vm = bh_vm_create(&capture->vm->profile, &capture->vm->roots, capture->memory);
	glancer->vm->is_moving = true;
	glancer->renewed_ns = bh_now_ns();
	BH_EACH(cookie, capture->vm->node.cookies)
		BH_PUSH(glancer->vm->node.cookies, *cookie);
}

void bh_glancer_deinit(struct bh_glancer *glancer)
{
	bh_vm_destroy(glancer->vm);
}

// Reading a page that is in swap would bring it back.
static bool has_swapped_stack(pid_t pid, const struct bh_header *header)
{
	bh_spans resident = {0};
	bh_spans swapped = {0};
	bh_addr top = BH_FIELD(header, stack_top) / BH_PAGE * BH_PAGE;
	bh_pagemap_read(pid, (struct bh_span){top, 2 * BH_PAGE}, &resident, &swapped, NULL);
	free(resident.at);
	free(swapped.at);
	return swapped.count;
}

bool bh_glance_at(struct bh_glancer *glancer, bh_addr address, bh_term pid, uint64_t top_bytes,
		  struct bh_taken *taken, bool *is_sound)
{
	struct bh_capture *capture = glancer->capture;
	struct bh_header header = {.vm = glancer->vm, .address = address, .bytes = taken->header};
	if (!bh_capture_header(capture, address, taken->header) || bh_header_pid(&header) != pid)
		return false;
	bh_taken_begin(taken, capture, address, capture->memory, true);
	taken->reader.vm = glancer->vm;
	taken->reader.depth = BH_READ_PEEK;
	if (glancer->has_swap && has_swapped_stack(capture->live.pid, &header))
		bh_read_vitals(&taken->reader, BH_GAP_SWAPPED);
	else
		bh_read_glance(&taken->reader, top_bytes);
	char bytes[BH_LARGEST_PROCESS];
	*is_sound = bh_capture_header(capture, address, bytes) &&
		    bh_header_kept_stack(&header, &(struct bh_header){.vm = glancer->vm,
								      .address = address,
								      .bytes = bytes});
	return true;
}
