// A profile holds the offsets and sizes that patch releases and build options can move. It is
// stored as named values, in snapshots too, so a name is never reused or changed.
#pragma once

#include "erts/release.h"

#include <jansson.h>

// Offsets in ERTS's Process, with its name for each. 0 means that the release has no such field.
#define BH_PROCESS_FIELDS(X)                                                                       \
	X(trace_flags)       /* common.trace_flags */                                              \
	X(registration)      /* common.u.alive.reg */                                              \
	X(links)             /* common.u.alive.links */                                            \
	X(local_monitors)    /* common.u.alive.lt_monitors */                                      \
	X(monitors)          /* common.u.alive.monitors */                                         \
	X(heap_top)          /* htop */                                                            \
	X(stack_top)         /* stop */                                                            \
	X(exception)         /* fvalue */                                                          \
	X(heap)              /* heap */                                                            \
	X(heap_end)          /* hend */                                                            \
	X(abandoned_heap)    /* abandoned_heap */                                                  \
	X(heap_words)        /* heap_sz */                                                         \
	X(arity)             /* arity */                                                           \
	X(arguments)         /* arg_reg */                                                         \
	X(own_arguments)     /* def_arg_reg */                                                     \
	X(counter)           /* i */                                                               \
	X(reductions)        /* reds */                                                            \
	X(flags)             /* flags */                                                           \
	X(group_leader)      /* group_leader */                                                    \
	X(exception_trace)   /* ftrace */                                                          \
	X(inner_queue)       /* sig_qs.first, then last */                                         \
	X(middle_queue)      /* sig_qs.cont, then cont_last */                                     \
	X(receive_markers)   /* sig_qs.recv_mrk_blk */                                             \
	X(dictionary)        /* dictionary */                                                      \
	X(trace_token)       /* seq_trace_token */                                                 \
	X(initial_call)      /* u.initial */                                                       \
	X(current_call)      /* current */                                                         \
	X(parent)            /* parent */                                                          \
	X(high_water)        /* high_water */                                                      \
	X(old_end)           /* old_hend */                                                        \
	X(old_top)           /* old_htop */                                                        \
	X(old_heap)          /* old_heap */                                                        \
	X(minor_collections) /* gen_gcs */                                                         \
	X(off_heap)          /* off_heap.first */                                                  \
	X(writable_binaries) /* wrt_bins */                                                        \
	X(fragments)         /* mbuf */                                                            \
	X(message_fragments) /* msg_frag */                                                        \
	X(fragment_words)    /* mbuf_sz */                                                         \
	X(specific_data)     /* psd */                                                             \
	X(state)             /* state */                                                           \
	X(outer_queue)       /* sig_inq.first, then last */                                        \
	X(queue_buffers)     /* sig_inq_buffers */

#define BH_PROFILE_FIELDS(X)                                                                       \
	BH_PROCESS_FIELDS(X)                                                                       \
	X(process_size)       /* sizeof(Process) */                                                \
	X(specific_data_size) /* sizeof(ErtsPSD) */                                                \
	X(tie_size)           /* sizeof(ErtsMonLnkNode) */                                         \
	X(alias_type)         /* ERTS_MON_TYPE_ALIAS */                                            \
	X(code_lines)         /* BeamCodeHeader.line_table */                                      \
	X(code_functions)     /* BeamCodeHeader.functions */

#define BH_LARGEST_PROCESS 1536 // bytes of a Process

struct bh_profile {
	unsigned release;
	char erts[32]; // the version that it was learned from
#define X(name) uint32_t name;
	BH_PROFILE_FIELDS(X)
#undef X
	enum bh_flavor flavor;
};
typedef BH_VEC(struct bh_profile) bh_profiles;

// Appends the shipped profiles of a VM's release, as they are in its flavour, likeliest first.
void bh_profiles_shipped(const struct bh_version *version, bh_profiles *profiles);

json_t *bh_profile_to_json(const struct bh_profile *profile);
struct bh_error *bh_profile_from_json(const json_t *json, struct bh_profile *profile);
struct bh_error *bh_profile_check_ranges(const struct bh_profile *profile);
